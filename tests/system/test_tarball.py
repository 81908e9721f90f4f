# SPDX-License-Identifier: GPL-2.0-only
"""What `make dist` packs. scripts/check-release builds and installs it."""

import re
import subprocess

import pytest

from lab import BUILD, PMULUA, SOURCE

pytestmark = pytest.mark.skipif(not (SOURCE / ".git").exists(), reason="this is not a checkout")
FOR_GIT_ALONE = r"\.gitignore|\.ci/.*|debian/.*"
FROM_AUTOGEN = r"configure|aclocal\.m4|Makefile\.in|build-aux/.*|m4/(libtool|lt.*)\.m4"


def git_files(*options):
    return set(subprocess.check_output(["git", "-c", f"safe.directory={SOURCE}", "ls-files", *options],
                                       cwd=SOURCE, text=True).splitlines())


def test_it_has_the_source_and_nothing_that_was_built_or_is_the_kernels(tmp_path):
    folder = tmp_path / "pmulua"
    subprocess.run(["make", "-s", "distdir", f"distdir={folder}"], cwd=BUILD, check=True)
    packed = {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}
    tracked, new = git_files() - git_files("--deleted"), git_files("--others", "--exclude-standard")
    assert [name for name in tracked - packed if not re.fullmatch(FOR_GIT_ALONE, name)] == []
    assert [name for name in packed - tracked - new if not re.fullmatch(FROM_AUTOGEN, name)] == []
    assert {"configure", "Makefile.in"} < packed


def test_debians_version_is_the_commands():
    version = re.match(r"pmulua \((.*)-", (SOURCE / "debian/changelog").read_text())[1]
    assert subprocess.check_output([PMULUA, "--version"], text=True) == f"pmulua {version}\n"
