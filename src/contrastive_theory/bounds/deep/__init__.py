"""Hieu et al.'s bounds for deep networks: measuring a network, and the formulas."""
