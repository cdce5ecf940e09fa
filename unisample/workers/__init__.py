"""The one worker pool, which runs any function's tasks on threads, forks or fresh interpreters."""
