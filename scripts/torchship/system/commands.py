"""The options of system-info."""

from __future__ import annotations

from dataclasses import dataclass

from torchship.core.options import Command, Options, group, option
from torchship.environment.commands import PrefixOptions


@dataclass(frozen=True, kw_only=True)
class SystemOptions(Options):
    CONFIG = "none"

    place: PrefixOptions = group(PrefixOptions)
    torch: bool = option(True, help="Add torch's environment report, if torch is installed.")
    ec2: bool = option(False, help="Ask EC2 which instance this is.")
    ec2_endpoint: str = option(
        "",
        help="The address of the instance metadata service.",
        default_text="EC2's own",
        env="AWS_EC2_METADATA_SERVICE_ENDPOINT",
        metavar="URL",
    )


COMMANDS = (
    Command(
        name="system-info",
        summary="Report the host, its GPUs, its cloud instance and torch.",
        options=SystemOptions,
        function="torchship.system.info:system_info",
        # Its jobs build or test, so a lighter lock would be a second environment.
        lock="build",
        outputs={
            "cpus": "How many cores this process may use.",
            "memory": "How many bytes of memory it may use.",
            "glibc": "The version of glibc.",
            "gpus": "A JSON list of the GPUs.",
            "report": "A JSON object with every section of the report.",
        },
    ),
)
