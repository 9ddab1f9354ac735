"""The flags of gpuwhy doctor."""

from click import command

from gpuwhy.cli.flags.common import written


@command()
@written("--json", "the checks")
def doctor(json: str | None) -> None:
    """Say what works on this machine, and how to fix the rest."""
    from gpuwhy.cli import doctor as command_doctor

    command_doctor.doctor(json)
