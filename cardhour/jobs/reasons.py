"""Why a job is as it is, in fixed words. Rules and programs read these; people read the job's `reason`."""

from enum import StrEnum


class Reason(StrEnum):
    # Waiting here
    NOT_YET_SUBMITTED = "not_yet_submitted"
    PREREQUISITES = "prerequisites"
    SENDING_CODE = "sending_code"
    COPYING_INPUTS = "copying_inputs"
    BUILDING = "building"
    BATCH_LIMIT = "batch_limit"
    MAX_QUEUED = "max_queued"
    SUBMIT_LIMIT = "submit_limit"
    QUEUE_CLOSED = "queue_closed"
    SUBMISSION_FAILED = "submission_failed"
    CLUSTER_UNWRITABLE = "cluster_unwritable"
    CLUSTER_DOWN = "cluster_down"
    LOGIN_NEEDED = "login_needed"
    RETRYING = "retrying"
    CONTINUING = "continuing"
    HELD = "held"

    # With the scheduler
    QUEUED = "queued"
    HELD_ON_CLUSTER = "held_on_cluster"
    NEVER_STARTS = "never_starts"
    RUNNING = "running"
    SUSPENDED = "suspended"
    INSTRUCTION_REFUSED = "instruction_refused"
    CANCELLING = "cancelling"

    # Ended
    SUCCEEDED = "succeeded"
    EXIT_CODE = "exit_code"
    SIGNAL = "signal"
    OUT_OF_MEMORY = "out_of_memory"
    NODE_FAILURE = "node_failure"
    PREEMPTED = "preempted"
    TIME_LIMIT = "time_limit"
    CANCELLED = "cancelled"
    CANCELLED_ON_CLUSTER = "cancelled_on_cluster"
    PREREQUISITE_FAILED = "prerequisite_failed"
    BATCH_STOPPED = "batch_stopped"
    STALLED = "stalled"
    OVER_BUDGET = "over_budget"
    IDLE = "idle"
    FOLDER_MISSING = "folder_missing"
    BUILD_FAILED = "build_failed"
    CODE_MISSING = "code_missing"
    REFUSED = "refused"
    UNREADABLE = "unreadable"
    LOST = "lost"
