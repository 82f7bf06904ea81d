"""`python -m dlt` is the `dlt` command."""

from dlt.cli.main import program

if __name__ == "__main__":
    program()
