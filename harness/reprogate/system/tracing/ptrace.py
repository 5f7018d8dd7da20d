"""Stopping processes at chosen system calls, with seccomp and ptrace, and editing those calls."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import signal
import struct
from collections.abc import Callable, Mapping
from typing import NamedTuple

_CONTINUE, _TO_CALL_EXIT, _GET_REGISTERS, _SET_REGISTERS = 7, 24, 0x4204, 0x4205
_SEIZE, _LISTEN = 0x4206, 0x4208
# Mark stops at calls, follow fork, vfork, clone and exec, stop at seccomp, and die with the tracer.
_OPTIONS = 0x1 | 0x2 | 0x4 | 0x8 | 0x10 | 0x80 | 0x100000
_EXECUTED, _FILTERED, _GROUP_STOP = 4, 7, 128
_WAIT_FOR_THREADS_TOO = 0x40000000
_RED_ZONE = 128  # bytes below the stack pointer that a function may be using
_ALL_ONES = 2**64 - 1
_LONGEST_PATH = 4096

_LOAD, _IF_EQUAL, _IF_ABOVE, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x25, 0x45, 0x06
_ALLOW, _TRACE, _NOT_IMPLEMENTED = 0x7FFF0000, 0x7FF00000, 0x00050000 | errno.ENOSYS
_NO_NEW_PRIVILEGES, _SET_FILTER, _KEEP_SPECULATION = 38, 1, 4
_EMPTY_PATH = 0x1000
_FLAGS_OF_FSTAT = {"newfstatat": 3, "statx": 2}  # with AT_EMPTY_PATH, these only ask about a file
# Ways to reach a file that cannot be followed. Programs do without them on older kernels too.
_REFUSED = ("io_uring_setup", "openat2", "open_by_handle_at")

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p]


class Machine(NamedTuple):
    """What differs between processors: the numbers of system calls, and their registers.

    The sources are Linux's ``unistd_64.h``, ``asm-generic/unistd.h`` and ``user_regs_struct``.
    """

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


_LAST_KNOWN_CALL = 462  # later ones, such as setxattrat, may change files in ways unknown here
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
_MACHINES = {
    "x86_64": Machine(
        0xC000003E, _numbers(_X86_64 + _EVERYWHERE), 27, 15, (14, 13, 12, 7, 9, 8), 10, 19
    ),
    "aarch64": Machine(
        0xC00000B7, _numbers(_AARCH64 + _EVERYWHERE), 34, 8, (0, 1, 2, 3, 4, 5), 0, 31
    ),
}


def _checked(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def seize(pid: int) -> None:
    """Become the tracer of a child, and of all that it starts."""
    _checked(_libc.ptrace(_SEIZE, pid, None, _OPTIONS))


def stop_at(names: list[str]) -> None:
    """In a traced process: have these calls wait for the tracer, for good."""
    machine = _MACHINES[os.uname().machine]
    program = [
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 1, 0, machine.audit),
        (_RETURN, 0, 0, _NOT_IMPLEMENTED),
        (_LOAD, 0, 0, 0),
        (_IF_ABOVE, 0, 1, _LAST_KNOWN_CALL),
        (_RETURN, 0, 0, _NOT_IMPLEMENTED),
    ]
    for name in (each for each in (*names, *_REFUSED) if each in machine.calls):
        action = [(_RETURN, 0, 0, _NOT_IMPLEMENTED if name in _REFUSED else _TRACE)]
        if name in _FLAGS_OF_FSTAT:
            flags = (_LOAD, 0, 0, 16 + 8 * _FLAGS_OF_FSTAT[name])
            action[:0] = [flags, (_IF_ANY_BIT, 0, 1, _EMPTY_PATH), (_RETURN, 0, 0, _ALLOW)]
        program += [(_IF_EQUAL, 0, len(action), machine.calls[name]), *action]
    program.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    _checked(_libc.prctl(*map(ctypes.c_ulong, (_NO_NEW_PRIVILEGES, 1, 0, 0, 0))))
    words = (machine.calls["seccomp"], _SET_FILTER, _KEEP_SPECULATION)
    _checked(_libc.syscall(*map(ctypes.c_long, words), header))


class Call:
    """A system call that is about to run. The caller's registers and stack are restored after."""

    def __init__(self, tracer: Tracer, thread: int) -> None:
        self.thread = thread
        self._tracer = tracer
        self._machine = machine = tracer.machine
        self._saved = self._registers = tracer.registers(thread)
        self.number = self._saved[machine.number]
        self.arguments = [self._saved[at] for at in machine.arguments]
        self._borrowed: list[tuple[int, bytes]] = []
        self.afterwards: Callable[[int], int] | None = None  # from its result to the one to give

    def integer(self, index: int) -> int:
        return ctypes.c_int(self.arguments[index]).value

    def read(self, address: int, size: int) -> bytes:
        try:
            return os.pread(self._tracer.memory(self.thread), size, address)
        except OverflowError:
            raise OSError(errno.EFAULT, "bad address") from None

    def write(self, address: int, content: bytes) -> None:
        os.pwrite(self._tracer.memory(self.thread), content, address)

    def text(self, index: int) -> str:
        """Read the string that an argument points to. A null pointer gives an empty one."""
        for size in (256, _LONGEST_PATH) if self.arguments[index] else ():
            text, ended, _ = self.read(self.arguments[index], size).partition(b"\0")
            if ended:
                return os.fsdecode(text)
        if self.arguments[index]:
            raise OSError(errno.ENAMETOOLONG, "path too long")
        return ""

    def set(self, index: int, value: int) -> None:
        self._registers = list(self._registers)
        self._registers[self._machine.arguments[index]] = value

    def push(self, content: bytes) -> int:
        """Put bytes below the caller's stack, and return their address."""
        top = self._saved[self._machine.stack] - _RED_ZONE
        address = (self._borrowed[-1][0] if self._borrowed else top) - len(content) & ~15
        self._borrowed.append((address, self.read(address, len(content))))
        self.write(address, content)
        return address

    def push_text(self, text: str) -> int:
        return self.push(os.fsencode(text) + b"\0")

    def answer(self, result: int) -> None:
        """Use this result in place of the call's own. Impossible arguments make it do nothing."""
        for index in range(len(self.arguments)):
            self.set(index, _ALL_ONES)
        self.afterwards = lambda _: result

    def start(self) -> bool:
        """Apply the edits. Say whether the call must be seen again when it returns."""
        if self._registers is not self._saved:
            self._tracer.set_registers(self.thread, self._registers)
        return self._registers is not self._saved or self.afterwards is not None

    def finish(self) -> None:
        registers = self._tracer.registers(self.thread)
        result = ctypes.c_long(registers[self._machine.result]).value
        for at in self._machine.arguments:
            registers[at] = self._saved[at]
        with contextlib.suppress(OSError):
            for address, content in self._borrowed:
                self.write(address, content)
            result = self.afterwards(result) if self.afterwards else result
        registers[self._machine.result] = result & _ALL_ONES
        self._tracer.set_registers(self.thread, registers)


class Tracer:
    """Passes each stopped call to its handler. An ``OSError`` from that is the call's result."""

    def __init__(self, handlers: Mapping[str, Callable[[Call], None]]) -> None:
        self.machine = machine = _MACHINES[os.uname().machine]
        self._handlers = {machine.calls[n]: h for n, h in handlers.items() if n in machine.calls}
        self._running: dict[int, Call] = {}
        self._memory = 0, -1  # the last thread whose memory was opened, and the descriptor
        self._buffer = (ctypes.c_ulong * machine.registers)()
        size = ctypes.sizeof(self._buffer)
        self._vector = (ctypes.c_size_t * 2)(ctypes.addressof(self._buffer), size)

    def follow(self, root: int) -> int:
        """Serve the tree until its root ends, and return that one's wait status."""
        while True:
            thread, status = os.waitpid(-1, _WAIT_FOR_THREADS_TOO)
            if os.WIFSTOPPED(status):
                with contextlib.suppress(ProcessLookupError):  # it was killed while it waited
                    self._resume(thread, os.WSTOPSIG(status), status >> 16)
            elif thread == root:
                return status
            else:
                self._forget(thread)

    def registers(self, thread: int) -> list[int]:
        _checked(_libc.ptrace(_GET_REGISTERS, thread, 1, self._vector))
        return self._buffer[:]

    def set_registers(self, thread: int, registers: list[int]) -> None:
        self._buffer[:] = [*registers]
        _checked(_libc.ptrace(_SET_REGISTERS, thread, 1, self._vector))

    def memory(self, thread: int) -> int:
        if self._memory[0] != thread:
            self._close_memory()
            self._memory = thread, os.open(f"/proc/{thread}/mem", os.O_RDWR)
        return self._memory[1]

    def _resume(self, thread: int, stopped_by: int, event: int) -> None:
        how, deliver = _CONTINUE, 0
        if event == _FILTERED:
            call = Call(self, thread)
            try:
                self._handlers[call.number](call)
            except OSError as error:
                call.answer(-(error.errno or errno.EIO))
            if call.start():
                how, self._running[thread] = _TO_CALL_EXIT, call
        elif stopped_by == signal.SIGTRAP | 0x80:
            self._running.pop(thread).finish()
        elif event == _EXECUTED:
            self._forget(thread)
        elif event == _GROUP_STOP and stopped_by != signal.SIGTRAP:
            how = _LISTEN
        elif not event:
            deliver = stopped_by
        _libc.ptrace(how, thread, None, deliver)

    def _forget(self, thread: int) -> None:
        self._running.pop(thread, None)
        self._close_memory()

    def _close_memory(self) -> None:
        if self._memory[0]:
            os.close(self._memory[1])
        self._memory = 0, -1
