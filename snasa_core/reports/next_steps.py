"""What to do next about a model, from the tables of its evaluation.

Text between backticks is a command. Anything that users wrote is kept apart from it, as a `Name`.
"""
def outlook(curve): ...
