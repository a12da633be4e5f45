"""Warns of each field that no reader asked for, unless it is known not to bear on placement."""

import re

from negotiator.workloads.manifests.fields import Field

_OF_OBJECTS = """
    apiVersion clusterName creationTimestamp deletionGracePeriodSeconds deletionTimestamp description
    finalizers generateName generation managedFields name namespace ownerReferences resourceVersion selfLink
    status uid
"""
_OF_CONTAINERS = """
    args command env envFrom image imagePullPolicy lifecycle livenessProbe readinessProbe resizePolicy
    securityContext startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy tty
    volumeDevices volumeMounts workingDir
"""
_OF_PODS = """
    automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks hostAliases hostIPC hostNetwork
    hostPID hostUsers hostname imagePullSecrets readinessGates restartPolicy schedulerName serviceAccount
    serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain
"""
_OF_CONTROLLERS = """
    backoffLimit backoffLimitPerIndex cleanPodPolicy headlessServiceConfig managedBy manualSelector
    maxRestarts maxRetry minReadySeconds minSuccess mpiImplementation nprocPerNode plugins podFailurePolicy
    podReplacementPolicy progressDeadlineSeconds rdzvBackend rdzvConf rdzvHost rdzvId rdzvPort
    revisionHistoryLimit selector serviceName slotsPerWorker sshAuthMountPath standalone strategy
    successPolicy topologyName ttlSecondsAfterFinished updateStrategy jobMode
"""
_OF_SPARK = """
    arguments configMaps coreLimit memoryLimit deleteOnTermination envSecretKeyRefs podName proxyUser
    failureRetries retryInterval driverIngressOptions serviceAnnotations serviceLabels kubernetesMaster
    deps envVars hadoopConf hadoopConfigMap javaOptions mainApplicationFile
    mainClass mode monitoring podSecurityContext pythonVersion secrets sparkConfigMap sparkUIOptions
    sparkVersion timeToLiveSeconds
"""
_HARMLESS = frozenset((_OF_OBJECTS + _OF_CONTAINERS + _OF_PODS + _OF_CONTROLLERS + _OF_SPARK).lower().split())
# Labels and annotations are mostly the user's own. Those with a scheduler's prefix ask for something.
_SCHEDULERS = re.compile(
    r"""[^/]* (?: schedul | kueue | volcano | kubenexus | yunikorn | koordinator | run\.?ai | grove\.io
                | jobset | leaderworkerset | ray\.io | trainer\.kubeflow\.org | kai\. | armada ) [^/]* (?:/|$)
      | (?: pod-group-name | gpu-fraction.* | gpu-memory.* | mps | priorityClassName ) $""",
    re.VERBOSE,
)
# These have such a prefix, but only describe an object or set up its program.
_DESCRIPTIVE = re.compile(
    r"trainer\.kubeflow\.org/(?:framework|trainjob-ancestor-step|webhook-validation)"
    r"|ray\.io/(?:ft-enabled|external-storage-namespace|overwrite-container-cmd|cluster|group|node-type)"
)
_IGNORED = "is not honoured"


def report_unread(field: Field) -> None:
    content = field.value.content
    if field.value.is_ignored:
        return
    if isinstance(content, list):
        for item in field.items():
            report_unread(item)
    elif isinstance(content, dict):
        for key, was_read in [(key, value.is_read) for key, value in content.items()]:
            _report(field.entry(key), key.lower(), was_read)


def _is_a_schedulers(key: str) -> bool:
    return bool(_SCHEDULERS.match(key)) and not _DESCRIPTIVE.fullmatch(key)


def _report(field: Field, name: str, was_read: bool) -> None:
    content = field.value.content
    if name in ("labels", "annotations") and isinstance(content, dict) and not field.value.is_ignored:
        for key, value in content.items():
            if not value.is_read and _is_a_schedulers(key):
                field.entry(key).warn(_IGNORED)
    elif was_read or name == "metadata":
        report_unread(field)
    elif content and name not in _HARMLESS:
        field.warn(_IGNORED)
    else:
        field.ignore()  # it counts as read now, and an alias may lead here again
