"""Reading files, naming labels, and the identity and splits of rows."""
