plan: plan.md
nodes:
  - id: pause
    intent: >-
      Add `Job.pause()` and `Job.resume()`, which return the job, and a `Job.paused` attribute that is false
      at first.
    acceptance:
      - A paused job is not run by `run_pending` or `run_all`, and does not count towards `next_run`.
      - A resumed job is next due one interval after it was resumed.
    writes: [schedule/__init__.py, test_pause.py]
  - id: state
    deps: [pause]
    intent: Add `schedule.state`, with `save(scheduler, path)` and `restore(scheduler, path)`.
    acceptance:
      - The last run, next run and pause of each job with an `id:NAME` tag survive a save and a restore.
      - A crash during a save leaves the old file whole.
      - A missing file restores nothing, and a damaged one raises `ScheduleError`.
    writes: [schedule/state.py, test_state.py]
  - id: table
    intent: Add `schedule.table.format_jobs(scheduler)`, which returns a plain-text table.
    acceptance:
      - Each job has a row with its function, interval, last run, next run and tags, soonest first.
      - A scheduler with no jobs gives only the headings.
    writes: [schedule/table.py, test_table.py]
