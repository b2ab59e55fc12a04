"""Shapley values against a background sample: arrays in, arrays out."""
