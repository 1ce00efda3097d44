"""The kinds of model. Each is a classifier of `protocol`, which `model` wraps for raw texts."""
