"""A digest of the files that a shell command names: its programs, and any argument that is one."""

import glob
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from . import hashing
from .hashing import Fingerprint, digest_of_json

# The word after one of these is a program again.
_PREFIXES = {"!", "{", "do", "elif", "else", "exec", "if", "then", "time", "until", "while"}
_BUILT_IN = {
    *("}", ".", ":", "[", "[[", "break", "case", "cd", "command", "continue", "done", "echo"),
    *("esac", "eval", "exit", "export", "false", "fi", "for", "printf", "read", "set", "shift"),
    *("source", "test", "trap", "true", "ulimit", "umask", "unset", "wait"),
}
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_SHELL_SCRIPT = re.compile(rb"#!.*sh\b")


def fingerprint_of_command(command: str) -> Fingerprint:
    shell = _Shell()
    shell.read(command, is_own=True)
    return Fingerprint(digest_of_json(list(shell.digests.values())), next(iter(shell.doubts), None))


class _Shell:
    """Follows a command as far as can be done without running it."""

    def __init__(self) -> None:
        self.digests: dict[str, object] = {}
        self.doubts: list[str] = []
        self._variables, self._folder = dict(os.environ), os.getcwd()

    def read(self, text: str, is_own: bool = False) -> None:
        """Only errors in the command's own text count as doubts. Other text may not be shell."""
        is_program, earlier = True, ""
        for word in self._words(text, is_own):
            if set(word) <= set("();|&"):
                is_program = True
            elif set(word) <= set("<>&|") or earlier.endswith((">", ">&", ">|")):
                pass  # What the command writes to is no input.
            elif assignment := _ASSIGNMENT.fullmatch(word):
                self._variables[assignment[1]] = self._expanded(assignment[2])
                self._add_argument(self._variables[assignment[1]], earlier)
            elif is_program and not earlier.endswith("<"):
                is_program = word in _PREFIXES
                if word not in _PREFIXES | _BUILT_IN and not self._add_program(word) and is_own:
                    self.doubts.append("its program is no file on this machine")
            else:
                self._add_argument(self._expanded(word), earlier)
            earlier = word

    def _words(self, text: str, is_own: bool) -> Iterator[str]:
        lines = re.sub(r"(?m)^\s*#.*", "", text).replace("\\\n", " ").replace("\n", " ; ")
        lexer = shlex.shlex(lines, posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        try:
            yield from lexer
        except ValueError:
            self.doubts += ["its words cannot be told apart"] if is_own else []

    def _expanded(self, word: str) -> str:
        # What is set only later, as JAGCHECK_JOB is, may be anything.
        known = _VARIABLE.sub(lambda it: self._variables.get(it[1] or it[2], "*"), word)
        return os.path.expanduser(known)

    def _add_program(self, word: str) -> bool:
        name, *arguments = self._expanded(word).split() or [""]
        found = self._add_files(self._expanded(word)) if "/" in word else False
        found = found or ("/" in name and self._add_files(name))
        if path := shutil.which(name, path=self._variables.get("PATH")):
            found |= self._add_files(path)
        for argument in arguments:
            self._add_argument(argument, "")
        return found

    def _add_argument(self, word: str, earlier: str) -> None:
        if earlier == "cd":
            self._folder = os.path.join(self._folder, word)
        elif earlier == "-m":
            for name in (word, f"{word}.__main__"):
                for file in hashing.files_of_module(name, self._python_folders(self._folder)):
                    self._add_file(file, self._folder)
        elif earlier == "-c":
            self.read(word)
            for name in re.findall(r"(?:import|from)\s+([\w.]+)", word):
                self._add_argument(name, "-m")
        else:
            for part in dict.fromkeys([word, *re.split("[=:,]", word)]):
                # It may be a program that another runs, as `env` and `timeout` do.
                self._add_files(part) or self._add_files(shutil.which(part) or "")

    def _add_files(self, pattern: str) -> bool:
        path = os.path.join(self._folder, pattern)
        is_pattern = pattern.strip("*") and not os.path.exists(path)
        paths = sorted(glob.glob(pattern, root_dir=self._folder)) if is_pattern else [path]
        found = [it for path in paths if os.path.isfile(it := os.path.join(self._folder, path))]
        for file in found:
            self._add_file(file, os.path.dirname(os.path.realpath(file)))
        return bool(found)

    def _add_file(self, file: str, first_folder: str) -> None:
        if (file := os.path.abspath(file)) in self.digests:
            return
        self.digests[file] = hashing.digest_of(file)
        if self.digests[file] is None:
            self.doubts.append(f"{file} cannot be read")
            return
        with open(file, "rb") as content:
            first_line = content.readline(200)
        if file.endswith(".py") or re.match(rb"#!.*python", first_line):
            self.digests[file] = hashing.digests_with_imports(
                file, self._python_folders(first_folder)
            )
        elif file.endswith(".sh") or _SHELL_SCRIPT.match(first_line):
            script = Path(file).read_text(errors="replace")
            self.read(
                re.sub(r'\$\(dirname "?\$\{?0\}?"?\)', lambda _: os.path.dirname(file), script)
            )

    def _python_folders(self, first: str) -> list[str]:
        given = self._variables.get("PYTHONPATH", "").split(os.pathsep)
        return [first, *(os.path.join(self._folder, it) for it in given if it), *sys.path]
