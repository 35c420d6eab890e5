"""Turns a checkout into one finished wheel, inside an environment that has torch."""
