"""Warns of what jobs ask for that the embedded pool does not do, and says what happens instead."""

from collections.abc import Iterable, Iterator

from classads.ad import ClassAd
from negotiator.model.jobs import Universe

_NO_CONTAINERS = "no container is run here, so the job waits for an advertised slot that runs them"
_UNENCRYPTED = "nothing is encrypted here, so the job waits for an advertised slot that does that"
_NO_URLS = "only files on this machine are transferred"

# By attribute: the submit command, and the consequence.
_IGNORED = {
    "DockerImage": ("docker_image", _NO_CONTAINERS),
    "ContainerImage": ("container_image", _NO_CONTAINERS),
    "DockerNetworkType": ("docker_network_type", _NO_CONTAINERS),
    "GridResource": ("grid_resource", "the job is not sent to another site"),
    "JobLeaseDuration": ("job_lease_duration", "a job is stopped and run again if the daemon restarts"),
    "LeaveJobInQueue": ("leave_in_queue", "a finished job goes to the history at once"),
    "NotifyUser": ("notify_user", "no mail is sent"),
    "DeferralTime": (
        "deferral_time",
        "the job waits for an advertised slot that defers; test time() in requirements",
    ),
    "TransferPlugins": ("transfer_plugins", _NO_URLS),
    "OutputDestination": ("output_destination", "outputs go to initialdir"),
    "EncryptExecuteDirectory": ("encrypt_execute_directory", _UNENCRYPTED),
    "EncryptInputFiles": ("encrypt_input_files", _UNENCRYPTED),
    "EncryptOutputFiles": ("encrypt_output_files", _UNENCRYPTED),
    "DontEncryptInputFiles": ("dont_encrypt_input_files", _UNENCRYPTED),
    "DontEncryptOutputFiles": ("dont_encrypt_output_files", _UNENCRYPTED),
    "UserLogUseXML": ("log_xml", "the log is written as text"),
}
_NEED_A_SANDBOX = {
    "TransferInput": "transfer_input_files",
    "TransferOutput": "transfer_output_files",
    "TransferOutputRemaps": "transfer_output_remaps",
    "TransferCheckpoint": "transfer_checkpoint_files",
    "OutputDirectory": "output_directory",
}
_OTHER_UNIVERSES = {
    Universe.LOCAL: "the job waits for a slot, as a vanilla job does",
    Universe.SCHEDULER: "the job waits for a slot, as a vanilla job does",
    Universe.GRID: "the job runs on this machine",
    Universe.JAVA: "the job waits for an advertised slot that has HasJava",
}
# HTCondor's commands that do not reach the ad, by what happens without them.
_UNREAD = {
    "all jobs are queued at once; concurrency_limits can bound how many run": (
        "max_materialize max_idle materialize_max_idle"
    ),
    "the job starts as soon as it is matched": (
        "cron_minute cron_hour cron_day_of_month cron_month cron_day_of_week cron_window cron_prep_time"
    ),
    "the job is run": "noop_job noop_job_exit_code noop_job_exit_signal skip_if_dataflow",
    "the standard streams are transferred as usual": "transfer_input transfer_output transfer_error",
    "files of any size are transferred": "max_transfer_input_mb max_transfer_output_mb",
    "these files are not transferred; list them in transfer_input_files": (
        "transfer_common_input public_input_files jar_files"
    ),
    "checkpoints are kept in the daemon's state directory": "checkpoint_destination",
    "the job gets no credential": (
        "x509userproxy use_x509userproxy use_scitokens scitokens_file use_oauth_services"
    ),
    "no mail is sent": "email_attributes",
    "the job has the daemon's resource limits": "core_size coresize stack_size",
    "the job has its owner's usual groups": "primary_unix_group",
    "condor_chirp cannot reach the queue": "want_io_proxy",
    "a job that is held gets its kill_sig, as it does from condor_hold": "hold_kill_sig",
    "job_max_vacate_time sets the time from the first signal to SIGKILL": "kill_sig_timeout",
    "the slot's attributes are not copied into the job": "job_machine_attrs job_machine_attrs_history_length",
    "the log has only the usual events": "job_ad_information_attrs ulog_execute_attrs",
}
CONSEQUENCES = {command: consequence for consequence, names in _UNREAD.items() for command in names.split()}
_KEYS = ("jobuniverse", "shouldtransferfiles")  # with the names that a job has, these make its kind
_MOST_KINDS = 100


def unsupported(jobs: Iterable[ClassAd]) -> list[str]:
    kinds = list({(id(job.layout), job.glance(_KEYS)): job for job in jobs}.values())
    return list(dict.fromkeys(warning for job in kinds[:_MOST_KINDS] for warning in _warnings(job)))


def _warnings(job: ClassAd) -> Iterator[str]:
    for attribute, (command, consequence) in _IGNORED.items():
        if attribute in job and job.get(attribute) is not False:
            yield f"{command} is not acted on: {consequence}"
    for universe, consequence in _OTHER_UNIVERSES.items():
        if job.integer("JobUniverse") == universe:
            yield f"universe = {universe.name.lower()} is not acted on: {consequence}"
    files = {command: job.string(name, "") for name, command in _NEED_A_SANDBOX.items() if name in job}
    yield from (
        f"a URL in {command} is not acted on: {_NO_URLS}" for command in files if "://" in files[command]
    )
    if files and job.string("ShouldTransferFiles", "").upper() != "YES":
        yield (
            f"{', '.join(files)}: nothing is transferred, and the job runs in initialdir, as HTCondor has it "
            "on a shared file system; set should_transfer_files = YES to give each job a directory of its own"
        )
