"""`snasa forget`: `plan` finds the posts and changes nothing, and `erasure` then erases them."""
