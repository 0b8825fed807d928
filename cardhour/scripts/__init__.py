"""From a request to the script that runs. `plan.plan` is the way in; nothing here does I/O."""
