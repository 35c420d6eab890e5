"""The whole job: for each cell, environment, torch, build, audit and test."""
