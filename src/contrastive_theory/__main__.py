"""``python -m contrastive_theory`` is the ``contrastive-theory`` command."""

from contrastive_theory.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
