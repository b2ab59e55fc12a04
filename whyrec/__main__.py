"""`python -m whyrec` is the `whyrec` command."""

from whyrec.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
