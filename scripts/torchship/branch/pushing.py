"""Commits and pushes a change, and makes it again when another writer was faster."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

from torchship.branch.clone import Clone, Tip
from torchship.branch.options import PushOptions
from torchship.branch.tree import Node
from torchship.core import git, git_remote, report, retry
from torchship.core.errors import RemoteError

_BOT_NAME = "github-actions[bot]"
_BOT_EMAIL = "41898282+github-actions[bot]@users.noreply.github.com"
# Waits stop growing here: a lost race means that the branch is moving, not that it is down.
_LONGEST_BACKOFF_STEP = 4


def commit(
    private: Clone, push: PushOptions, root: Node, tip: Tip | None, subject: str, trailer: str
) -> str:
    name = push.git_config_name or git.ask(Path(), "config", "user.name") or _BOT_NAME
    email = push.git_config_email or git.ask(Path(), "config", "user.email") or _BOT_EMAIL
    parent = ["-p", tip.id] if tip and not push.single_commit else []
    return private.git(
        "commit-tree",
        "--no-gpg-sign",
        *parent,
        root.id,
        stdin=f"{push.commit_message or subject}\n\n{trailer}\n",
        GIT_AUTHOR_NAME=name,
        GIT_AUTHOR_EMAIL=email,
        GIT_COMMITTER_NAME=name,
        GIT_COMMITTER_EMAIL=email,
    ).strip()


def until_pushed(private: Clone, push: PushOptions, prepare: Callable[[Tip | None], str]) -> None:
    """Push a commit, making it anew whenever the branch has moved.

    `prepare` gives the commit to put on the branch in place of this tip, or '' for none.
    """
    tip = private.fetch()
    lost = faults = 0
    while made := prepare(tip):
        pushed = private.push(made, replacing=tip, tag=push.tag)
        if pushed.ok:
            return
        time.sleep(retry.backoff(min(lost + faults + 1, _LONGEST_BACKOFF_STEP)))
        based_on, tip = tip, private.fetch()
        if tip != based_on and tip and tip.id == made:
            # The push landed, and only its answer was lost.
            return
        if tip == based_on:
            faults += 1
            if faults >= retry.ATTEMPTS or not git_remote.is_passing((pushed.stdout, *pushed.tail)):
                raise private.refusal("Pushing to", pushed)
            report.info("Pushing failed; trying again")
        elif (lost := lost + 1) < push.attempt_limit:
            report.info(f"Another deploy moved {private.branch}; applying this one on top of it")
        else:
            raise RemoteError(
                f"Other deploys moved {private.branch} during each of {lost} attempts.",
                details=pushed.tail,
                fix="Run again, or raise --attempt-limit.",
            )
