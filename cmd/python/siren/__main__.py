"""`python -m siren` is the siren command."""

import os
import subprocess
import sys

from siren import ProgramError, find_program


def main() -> int:
    try:
        command = [str(find_program()), *sys.argv[1:]]
    except ProgramError as error:
        print(f"siren: {error}", file=sys.stderr)
        return 2
    if os.name == "posix":  # on Windows, exec returns to the shell before the program ends
        os.execv(command[0], command)
    return subprocess.call(command)


if __name__ == "__main__":
    sys.exit(main())
