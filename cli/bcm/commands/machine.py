"""`doctor`, `setup` and `completion`."""

import click

from bcm.commands import options as opt


@opt.command()
def doctor() -> None:
    """Say what is installed, and what to do about what is not.

    \b
    Example:
      bcm doctor
    """
    from bcm.workflow.tasks import machine

    findings = machine.doctor()
    for finding in findings:
        state = "ok" if finding.ok else "FAILED" if finding.required else "absent"
        click.echo(f"{state:7}{finding.subject}: {finding.detail}" + (finding.advice and f"\n{'':7}{finding.advice}"))
    if any(finding.required and not finding.ok for finding in findings):
        raise click.exceptions.Exit(1)


@opt.command()
def setup() -> None:
    """Install CmdStan, unless it is already there.

    It comes from conda-forge with its own compiler, and needs no conda. Only --engine cmdstan needs it.

    \b
    Example:
      bcm setup
    """
    from bcm.workflow.tasks import machine

    click.echo(machine.setup())


@opt.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a shell's script for tab completion.

    \b
    Examples:
      eval "$(bcm completion bash)"    # in ~/.bashrc
      bcm completion fish > ~/.config/fish/completions/bcm.fish
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(click.get_current_context().find_root().command, {}, "bcm", "_BCM_COMPLETE").source())
