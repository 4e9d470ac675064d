"""`python run.py ...` in a checkout is the same command as `advua ...` once installed."""

from advua.cli import main

if __name__ == "__main__":
    main()
