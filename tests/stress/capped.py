"""Running cases in forks with a cap on memory and CPU time. For a process with no framework."""

import multiprocessing
import resource
import signal
import traceback

import psutil

MEMORY, SECONDS = 1 << 30, 10


def faults_in(run, cases):
    """For each case that raises, crashes or passes a cap: what became of it."""
    cases, faults, start = list(cases), {}, 0
    while start < len(cases):
        ours, theirs = multiprocessing.Pipe(duplex=False)
        child = multiprocessing.get_context("fork").Process(
            target=_serve, args=(run, cases[start:], theirs)
        )
        child.start()
        theirs.close()
        for case in cases[start:]:
            start += 1
            try:
                if fault := ours.recv():
                    faults[case] = fault
            except EOFError:
                child.join()
                faults[case] = f"ended by {signal.Signals(-child.exitcode).name}"
                break
        child.join()
    return faults


def _serve(run, cases, pipe):
    cap = psutil.Process().memory_info().vms + MEMORY
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for case in cases:
        signal.setitimer(signal.ITIMER_PROF, SECONDS)  # its signal ends the process
        try:
            run(case)
        except BaseException:  # pytest fails with no Exception
            pipe.send(traceback.format_exc(-2)[-700:])
        else:
            pipe.send(None)
