"""What differs between processors: the numbers of system calls, and the registers that they use.

The sources are Linux's ``unistd_64.h``, ``asm-generic/unistd.h`` and ``user_regs_struct``.
"""

from __future__ import annotations

from typing import NamedTuple


class Machine(NamedTuple):
    audit: int  # how seccomp names it
    calls: dict[str, int]
    registers: int  # how many there are. The other fields are indexes among them.
    number: int
    arguments: tuple[int, ...]
    result: int
    stack: int


def _numbers(text: str) -> dict[str, int]:
    words = text.split()
    return dict(zip(words[::2], map(int, words[1::2])))


LAST_KNOWN_CALL = 462  # later ones, such as setxattrat, may change files in ways unknown here
_EVERYWHERE = "io_uring_setup 425 openat2 437 faccessat2 439 fchmodat2 452"
_X86_64 = """
    open 2 stat 4 lstat 6 access 21 connect 42 bind 49 execve 59 truncate 76 getdents 78 getcwd 79
    chdir 80 rename 82 mkdir 83 rmdir 84 creat 85 link 86 unlink 87 symlink 88 readlink 89 chmod 90
    fchmod 91 chown 92 fchown 93 lchown 94 utime 132 mknod 133 statfs 137 setxattr 188 lsetxattr 189
    fsetxattr 190 getxattr 191 lgetxattr 192 listxattr 194 llistxattr 195 removexattr 197
    lremovexattr 198 fremovexattr 199 getdents64 217 utimes 235 inotify_add_watch 254 openat 257
    mkdirat 258 mknodat 259 fchownat 260 futimesat 261 newfstatat 262 unlinkat 263 renameat 264
    linkat 265 symlinkat 266 readlinkat 267 fchmodat 268 faccessat 269 utimensat 280
    open_by_handle_at 304 renameat2 316 seccomp 317 execveat 322 statx 332
"""
_AARCH64 = """
    setxattr 5 lsetxattr 6 fsetxattr 7 getxattr 8 lgetxattr 9 listxattr 11 llistxattr 12
    removexattr 14 lremovexattr 15 fremovexattr 16 getcwd 17 inotify_add_watch 27 mknodat 33
    mkdirat 34 unlinkat 35 symlinkat 36 linkat 37 renameat 38 statfs 43 truncate 45 faccessat 48
    chdir 49 fchmod 52 fchmodat 53 fchownat 54 fchown 55 openat 56 getdents64 61 readlinkat 78
    newfstatat 79 utimensat 88 bind 200 connect 203 execve 221 open_by_handle_at 265 renameat2 276
    seccomp 277 execveat 281 statx 291
"""
MACHINES = {
    "x86_64": Machine(
        0xC000003E, _numbers(_X86_64 + _EVERYWHERE), 27, 15, (14, 13, 12, 7, 9, 8), 10, 19
    ),
    "aarch64": Machine(
        0xC00000B7, _numbers(_AARCH64 + _EVERYWHERE), 34, 8, (0, 1, 2, 3, 4, 5), 0, 31
    ),
}
