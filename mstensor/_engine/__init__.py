"""Evaluation and differentiation of graphs."""
