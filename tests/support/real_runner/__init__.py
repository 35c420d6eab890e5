"""GitHub's own runner, and the part of GitHub's server that it needs, on loopback.

`scheduler` orders a workflow's jobs, `worker` hands each to the runner, and `services` answers it.
"""
