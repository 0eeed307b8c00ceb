# The replies of each step, as NODE.STEP, with ".2" for a step that comes a second time. A reply is a list of calls.
#
#   unless: TEXT   The call reads code that holds TEXT. A model that does not read twice leaves it out if its
#                  conversation shows TEXT when the step begins.
#   gate: BOOL     The call is made only by a model that uses the gate tool, or only by one that does not.

pause.implement:
  - - &list {tool: search}
    - &package {tool: read, with: {path: schedule/__init__.py}}
  - - tool: edit
      with:
        path: schedule/__init__.py
        old: |2
              @property
              def should_run(self) -> bool:
        new: |2
              def pause(self):
                  """
                  Hold the job back until :meth:`resume` is called.

                  :return: The invoked job instance
                  """
                  self.paused = True
                  return self

              def resume(self):
                  """
                  Let a paused job run again, one interval from now.

                  :return: The invoked job instance
                  """
                  self.paused = False
                  self._schedule_next_run()
                  return self

              @property
              def should_run(self) -> bool:
    - tool: edit
      with:
        path: schedule/__init__.py
        old: "        return datetime.datetime.now() >= self.next_run"
        new: "        return not self.paused and datetime.datetime.now() >= self.next_run"
    - tool: edit
      with:
        path: schedule/__init__.py
        old: "        # optional time of final run\n"
        new: "        # whether the job is held back\n        self.paused: bool = False\n\n        # optional time of final run\n"
    - tool: edit
      with:
        path: schedule/__init__.py
        old: "        for job in self.jobs[:]:\n"
        new: "        for job in [job for job in self.jobs if not job.paused]:\n"
    - tool: edit
      with:
        path: schedule/__init__.py
        old: "jobs_filtered = self.get_jobs(tag)"
        new: "jobs_filtered = [job for job in self.get_jobs(tag) if not job.paused]"
  - - tool: write
      with:
        path: test_pause.py
        content: |
          """Tests for pausing and resuming jobs."""

          import datetime
          import unittest
          from unittest import mock

          import schedule

          PAST = datetime.datetime(2020, 1, 1)


          class PauseTests(unittest.TestCase):
              def setUp(self):
                  self.scheduler = schedule.Scheduler()
                  self.work = mock.Mock(__name__="work")
                  self.job = self.scheduler.every(10).minutes.do(self.work)

              def test_a_job_is_not_paused_at_first(self):
                  self.assertFalse(self.job.paused)

              def test_calls_can_be_chained(self):
                  self.assertIs(self.job.pause().resume(), self.job)

              def test_run_pending_leaves_out_a_paused_job(self):
                  self.job.pause().next_run = PAST
                  self.scheduler.run_pending()
                  self.work.assert_not_called()

              def test_run_all_leaves_out_a_paused_job(self):
                  other = mock.Mock(__name__="other")
                  self.scheduler.every().hour.do(other)
                  self.job.pause()
                  self.scheduler.run_all()
                  self.work.assert_not_called()
                  other.assert_called_once()

              def test_next_run_leaves_out_a_paused_job(self):
                  later = self.scheduler.every().hour.do(self.work)
                  self.job.pause()
                  self.assertEqual(self.scheduler.next_run, later.next_run)

              def test_nothing_is_due_when_all_are_paused(self):
                  self.job.pause()
                  self.assertIsNone(self.scheduler.next_run)
                  self.assertIsNone(self.scheduler.idle_seconds)

              def test_a_resumed_job_waits_one_interval(self):
                  self.job.pause().next_run = PAST
                  self.job.resume()
                  self.assertAlmostEqual(self.scheduler.idle_seconds, 600, delta=60)
  - &check
    - {tool: bash, with: {command: python -m unittest 2>&1 | tail -20}, gate: false}
    - {tool: gate, gate: true}
  - - tool: submit
      with:
        status: ready
        message: |
          Let a job be paused and resumed

          A service could hold a job back only by cancelling it. A paused job stays in the scheduler, so that tags
          and get_jobs still find it, but it is neither run nor counted towards the next run.
        handover: >-
          Job.paused is a plain attribute. resume() always computes a new next_run, so set the attribute directly if
          you need to keep a stored time.

pause.review:
  - - {<<: *package, unless: "def _schedule_next_run"}
  - - {tool: search, with: {pattern: "should_run|next_run|idle_seconds"}}
  - - tool: bash
      with:
        command: |
          python -c "
          import schedule
          job = schedule.every().hour.do(print)
          before = job.next_run
          print(job.resume().next_run != before, 'paused' in repr(job.pause()))"
  - - tool: submit
      with:
        findings:
          - severity: medium
            path: schedule/__init__.py
            claim: >-
              resume() on a job that is not paused moves its next run. A caller that resumes all jobs on a timer
              shorter than the interval starves them for good.
            evidence: For `job = every().hour.do(print)`, `job.resume().next_run` is later than it was before.
          - severity: low
            path: schedule/__init__.py
            claim: The repr of a paused job shows a next run that will not happen.
            evidence: "`repr(job.pause())` is the same as for a job that is not paused."

pause.rule:
  - - &job {tool: read, with: {path: schedule/__init__.py, offset: 640, limit: 135}, unless: "def _schedule_next_run"}
  - - tool: submit
      with:
        rulings:
          - finding: F1
            uphold: true
            reason: >-
              resume() calls _schedule_next_run() whether or not the job was paused. Make it do nothing for a job that
              is not paused, and test that next_run is unchanged.
          - finding: F2
            uphold: false
            reason: The node does not ask for a new repr, and callers compare the present one in their own tests.

pause.reconcile:
  - - tool: edit
      with:
        path: schedule/__init__.py
        old: "        self.paused = False\n        self._schedule_next_run()\n"
        new: "        if self.paused:\n            self.paused = False\n            self._schedule_next_run()\n"
    - tool: edit
      with:
        path: test_pause.py
        old: "    def test_a_resumed_job_waits_one_interval(self):\n"
        new: |2
              def test_resuming_a_running_job_changes_nothing(self):
                  self.job.next_run = PAST
                  self.assertEqual(self.job.resume().next_run, PAST)

              def test_a_resumed_job_waits_one_interval(self):
  - *check
  - - tool: submit
      with:
        status: ready
        replies:
          - {finding: F1, action: fixed, note: "resume() now does nothing unless the job is paused, with a test."}

pause.recheck:
  - - {<<: *package, unless: "def _schedule_next_run"}
  - - {tool: bash, with: {command: python -m unittest test_pause 2>&1 | tail -5}}
  - - tool: submit
      with:
        findings:
          - severity: low
            path: schedule/__init__.py
            claim: The docstring of resume() does not say that it does nothing for a job that is not paused.
            evidence: It reads "Let a paused job run again, one interval from now."

pause.rule.2:
  - - *job
  - - tool: submit
      with:
        rulings:
          - {finding: F3, uphold: false, reason: The docstring speaks only of a paused job and is true as it stands.}

state.implement:
  - [*list, *package]
  - - tool: write
      with:
        path: schedule/state.py
        content: |
          """Keep the run times of jobs across restarts."""

          import datetime
          import json
          import os
          from typing import Dict, Optional

          from schedule import Job, ScheduleError, Scheduler

          VERSION = 1


          def save(scheduler: Scheduler, path: str) -> None:
              """
              Write the state of every job that has an ``id:NAME`` tag.

              :param scheduler: The scheduler whose jobs are saved
              :param path: The file, which is replaced in one step
              """
              jobs = {
                  name: {
                      "last_run": job.last_run and job.last_run.isoformat(),
                      "next_run": job.next_run and job.next_run.isoformat(),
                      "paused": job.paused,
                  }
                  for name, job in _named(scheduler).items()
              }
              with open(f"{path}.new", "w", encoding="utf-8") as file:
                  json.dump({"version": VERSION, "jobs": jobs}, file)
                  file.flush()
                  os.fsync(file.fileno())
              os.replace(f"{path}.new", path)


          def restore(scheduler: Scheduler, path: str) -> None:
              """
              Give each named job the state that was saved for it.

              :param scheduler: A scheduler whose jobs are already defined
              :param path: A file that :func:`save` wrote. It may be missing.
              """
              try:
                  with open(path, encoding="utf-8") as file:
                      saved = {
                          name: (_time(job["last_run"]), _time(job["next_run"]), job["paused"])
                          for name, job in json.load(file)["jobs"].items()
                      }
              except FileNotFoundError:
                  return
              except (AttributeError, KeyError, TypeError, ValueError) as error:
                  raise ScheduleError(f"{path} is not a saved schedule") from error
              for name, job in _named(scheduler).items():
                  if name in saved:
                      job.last_run, job.next_run, job.paused = saved[name]


          def _named(scheduler: Scheduler) -> Dict[str, Job]:
              return {
                  tag[3:]: job
                  for job in scheduler.get_jobs()
                  for tag in job.tags
                  if isinstance(tag, str) and tag.startswith("id:")
              }


          def _time(text: Optional[str]) -> Optional[datetime.datetime]:
              return None if text is None else datetime.datetime.fromisoformat(text)
    - tool: write
      with:
        path: test_state.py
        content: |
          """Tests for saving and restoring run times."""

          import os
          import tempfile
          import unittest
          from unittest import mock

          import schedule
          from schedule import state


          def defined(*tags):
              scheduler = schedule.Scheduler()
              return scheduler, scheduler.every().hour.do(list).tag(*tags)


          class StateTests(unittest.TestCase):
              def setUp(self):
                  folder = tempfile.TemporaryDirectory()
                  self.addCleanup(folder.cleanup)
                  self.path = os.path.join(folder.name, "state.json")
                  self.scheduler, self.job = defined("id:backup", 7)

              def restored(self, *tags):
                  scheduler, job = defined(*tags)
                  state.restore(scheduler, self.path)
                  return job

              def test_times_and_pauses_survive(self):
                  self.scheduler.run_all()
                  self.job.pause()
                  state.save(self.scheduler, self.path)
                  job = self.restored("id:backup")
                  self.assertEqual(job.last_run, self.job.last_run)
                  self.assertEqual(job.next_run, self.job.next_run)
                  self.assertTrue(job.paused)

              def test_another_job_is_left_alone(self):
                  self.job.pause()
                  state.save(self.scheduler, self.path)
                  self.assertFalse(self.restored("id:report").paused)

              def test_a_crash_leaves_the_old_file(self):
                  state.save(self.scheduler, self.path)
                  self.job.pause()
                  with mock.patch("os.fsync", side_effect=OSError):
                      self.assertRaises(OSError, state.save, self.scheduler, self.path)
                  self.assertFalse(self.restored("id:backup").paused)

              def test_a_missing_file_restores_nothing(self):
                  self.assertIsNone(self.restored("id:backup").last_run)

              def test_a_damaged_file_is_an_error(self):
                  with open(self.path, "w") as file:
                      file.write("[1, 2")
                  self.assertRaises(schedule.ScheduleError, self.restored, "id:backup")
  - - {tool: bash, with: {command: python -c "import schedule.state"}}
  - - tool: submit
      with:
        status: ready
        message: |
          Save and restore the run times of named jobs

          A restart gave every job a new first run. Jobs are matched by an id: tag, since neither a function's name
          nor a position in the list is stable. The file is renamed into place, so a crash leaves the old one.

state.catch-up:
  - - {<<: *job, unless: "def resume(self)"}
  - *check
  - - {tool: submit, with: {status: ready}}

state.review:
  - - {<<: *package, unless: "def _schedule_next_run"}
  - - tool: bash
      with:
        command: |
          python -c "
          import os, schedule, tempfile
          from schedule import state
          path = os.path.join(tempfile.mkdtemp(), 'state.json')
          schedule.every().day.at('10:30').do(print).tag('id:a', ('x', 1))
          state.save(schedule.default_scheduler, path)
          state.restore(schedule.default_scheduler, path)
          print(schedule.next_run().time())"
  - - &clean {tool: submit, with: {findings: []}}

table.implement:
  - [*list, *package]
  - - tool: write
      with:
        path: schedule/table.py
        content: |
          """Show a scheduler's jobs as a table."""

          import datetime
          from typing import List, Optional

          from schedule import Job, Scheduler

          HEADINGS = ["job", "every", "last run", "next run", "tags"]


          def format_jobs(scheduler: Scheduler) -> str:
              """
              Describe each job on one line, soonest first.

              :param scheduler: The scheduler whose jobs are listed
              :return: The table, with no final line break
              """
              rows = [HEADINGS] + [_row(job) for job in sorted(scheduler.get_jobs())]
              widths = [max(map(len, column)) for column in zip(*rows)]
              lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)) for row in rows]
              return "\n".join(line.rstrip() for line in lines)


          def _row(job: Job) -> List[str]:
              name = getattr(job.job_func, "__name__", repr(job.job_func))
              latest = "" if job.latest is None else f" to {job.latest}"
              every = f"{job.interval}{latest} {job.unit}"
              tags = ", ".join(sorted(map(str, job.tags)))
              return [name, every, _time(job.last_run), _time(job.next_run), tags]


          def _time(moment: Optional[datetime.datetime]) -> str:
              return moment.strftime("%Y-%m-%d %H:%M:%S") if moment else "never"
    - tool: write
      with:
        path: test_table.py
        content: |
          """Tests for the table of jobs."""

          import datetime
          import unittest

          import schedule
          from schedule.table import format_jobs


          def backup():
              pass


          def report():
              pass


          class TableTests(unittest.TestCase):
              def setUp(self):
                  self.scheduler = schedule.Scheduler()

              def rows(self):
                  return format_jobs(self.scheduler).splitlines()[1:]

              def test_no_jobs_give_only_the_headings(self):
                  headings = "job  every  last run  next run  tags"
                  self.assertEqual(format_jobs(self.scheduler), headings)

              def test_the_soonest_job_comes_first(self):
                  self.scheduler.every(2).days.do(backup)
                  self.scheduler.every(5).minutes.do(report)
                  names = [row.split()[0] for row in self.rows()]
                  self.assertEqual(names, ["report", "backup"])

              def test_a_row_has_every_column(self):
                  job = self.scheduler.every(2).to(4).hours.do(backup).tag("disk", 7)
                  job.next_run = datetime.datetime(2030, 1, 2, 3, 4, 5)
                  row = "backup  2 to 4 hours  never     2030-01-02 03:04:05  7, disk"
                  self.assertEqual(self.rows(), [row])
  - *check
  - - &format {tool: bash, with: {command: ruff format --no-cache schedule/table.py}, gate: true}
    - {tool: gate, gate: true}
  - - tool: submit
      with:
        status: ready
        message: |
          Add a table of a scheduler's jobs

          The repr of a job is hard to scan when there are many. The table is returned as a string, so that the
          application decides whether to log it or serve it.

table.review:
  - - {<<: *package, unless: "def _schedule_next_run"}
  - - tool: bash
      with:
        command: |
          python -c "
          import functools, schedule
          from schedule.table import format_jobs
          schedule.every().monday.do(functools.partial(print, 1))
          print(len(format_jobs(schedule.default_scheduler).splitlines()))"
  - [*clean]

table.fix:
  - - {<<: *format, gate: false}
    - {tool: bash, with: {command: ruff format --no-cache --check . && python -m unittest 2>&1 | tail -20}}
  - - {tool: submit, with: {status: ready}}
