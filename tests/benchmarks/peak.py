import subprocess
import sys

# VmHWM starts anew at exec. The peak that wait4 gives is inherited, and takes in children.
REPORT = """
import atexit, runpy, sys
peak = lambda: open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
atexit.register(lambda: print("\\n" + peak(), file=sys.stderr))
"""
MODULE = "runpy.run_module(sys.argv.pop(1), run_name='__main__', alter_sys=True)"


def run_python(how, *arguments, **options):
    """Run `-m MODULE` or `-c CODE`. Give the exit code, and the peak of resident memory in MiB."""
    code, *arguments = (MODULE, *arguments) if how == "-m" else arguments
    command = [sys.executable, "-c", REPORT + code, *map(str, arguments)]
    ran = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options)
    return ran.returncode, int(ran.stderr.split()[-1]) / 1024
