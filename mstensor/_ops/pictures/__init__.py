"""The op that turns a picture's bytes into a model's input."""
