/* What a cluster's status means. */
import { count, toDate } from "./format.js";
import { loadedOfView, state } from "./state.js";

const LONGEST_BACKOFF_SECONDS = 600; /* between the passes over a cluster that fails */

/* Should the service have looked at it again by now? If so, its pass hangs, or none is made. */
export function isOverdue(cluster) {
    const { intervalSeconds } = state.service;
    const asked = toDate(loadedOfView().time) / 1000;
    const backsOff = cluster.errors.length ||
        cluster.steps.some((step) => ["provider", "unreachable"].includes(step.hold?.reason));
    const gap = Math.max(intervalSeconds, backsOff ? LONGEST_BACKOFF_SECONDS : 0);
    return Boolean(cluster.time) && asked - cluster.time > 2 * gap + 60;
}

function needsApproval(cluster) {
    return Boolean(cluster.digest) && !cluster.approved;
}

export function isSamePause(a, b) {
    return Boolean(a && b) && a.since === b.since && a.by === b.by && a.reason === b.reason;
}

function isInSync(cluster) {
    return cluster.status === "converged" && !cluster.specGone &&
        !["down", "unreachable"].includes(cluster.health) && !isOverdue(cluster);
}

/* Worst first. A cluster can be in several, such as drifted and held. */
export const CONDITIONS = [
    { id: "unreachable", label: "Unreachable", mark: "⊘", tone: "bad", rare: true,
      test: (c) => c.health === "unreachable" },
    { id: "down", label: "Down", mark: "▼", tone: "bad", rare: true,
      test: (c) => c.health === "down" },
    { id: "failed", label: "Failed", mark: "✕", tone: "bad", test: (c) => c.status === "failed" },
    { id: "stalled", label: "Stalled", mark: "!", tone: "bad", rare: true,
      test: (c) => c.status === "stalled" },
    { id: "behind", label: "Behind git", mark: "↓", tone: "bad", rare: true,
      test: (c) => c.specInvalid || c.specGone },
    { id: "overdue", label: "Old news", mark: "?", tone: "warn", rare: true, test: isOverdue },
    { id: "approval", label: "Needs approval", mark: "✎", tone: "warn", rare: true,
      test: needsApproval },
    { id: "drifted", label: "Drifted", mark: "≠", tone: "odd", test: (c) => c.drifted },
    { id: "held", label: "Held", mark: "◔", tone: "warn",
      test: (c) => c.status === "held" && c.health !== "unreachable" },
    { id: "paused", label: "Paused", mark: "‖", tone: "warn", rare: true,
      test: (c) => c.paused || c.policyPaused },
    { id: "pending", label: "Changing", mark: "↻", tone: "busy",
      test: (c) => c.status === "pending" || c.specChanged },
    { id: "degraded", label: "Degraded", mark: "▽", tone: "warn", rare: true,
      test: (c) => c.health === "degraded" },
    { id: "converged", label: "In sync", mark: "✓", tone: "good", test: isInSync },
    { id: "absent", label: "Absent", mark: "–", tone: "off", rare: true,
      test: (c) => c.status === "absent" },
];

const HOLDS = {
    jobs: "waits for jobs",
    window: "waits for a window",
    approval: "needs approval",
    manual: "needs a person",
    paused: "paused",
    unreachable: "unreachable",
    soak: "waits for its canary",
    after: "waits for another cluster",
    behind: "may have a newer change",
    provider: "waits for the provider",
};

export function conditionsOf(cluster) {
    const found = CONDITIONS.filter((condition) => condition.test(cluster));
    return found.length ? found : [{ label: cluster.status, mark: "?", tone: "off" }];
}

/* A detail such as "waits for the window that opens at..." already includes the reason. */
export function holdText({ reason, detail }) {
    const label = HOLDS[reason] ?? reason;
    if (!detail) {
        return label;
    }
    return detail.startsWith("waits ") || detail.startsWith(label) ? detail : `${label}: ${detail}`;
}

export function opName(step) {
    return step.op === "image-update" ? "image" : step.op;
}

function stepTitle(step) {
    return `${opName(step)} ${step.target ?? ""}`.trim();
}

/* Git's own trouble is the service's, and no cluster's. */
function faultsOf(cluster) {
    const noJobs = ["down", "unreachable"].includes(cluster.health);
    const faults = [
        noJobs && cluster.healthDetail,
        cluster.errors[0],
        (cluster.specInvalid || cluster.specGone) && cluster.problem,
    ];
    return [...new Set(faults.filter(Boolean))];
}

/* The oldest open request or, without one, the last that has failed. */
function requestLine({ requests }) {
    const open = requests.filter((each) => each.state === "open");
    const request = open[0] ?? requests.at(-1);
    if (!request) {
        return null;
    }
    const hold = request.plan?.steps.find((step) => step.hold)?.hold;
    const why = request.error ? `failed: ${request.error}` : hold && holdText(hold);
    const more = open.length > 1 ? ` (and ${count(open.length - 1, "more request")})` : "";
    return `${request.by} asked to ${request.summary}${why ? `: ${why}` : ""}${more}`;
}

function whyNoStep(cluster) {
    if (cluster.status === "pending" && !cluster.time) {
        return "waits for its first pass";
    }
    if (cluster.specChanged) {
        return "its new spec waits for a pass";
    }
    if (cluster.policyPaused) {
        return "policy.paused is set";
    }
    return (cluster.unsettled ? cluster.notes.at(-1) : cluster.healthDetail) ?? "";
}

/* The one line that says most about why a cluster is not in sync. */
export function headline(cluster) {
    const { steps } = cluster;
    const failed = steps.find((step) => step.failure);
    const forPerson = steps.find((step) => ["approval", "manual"].includes(step.hold?.reason));
    const step = failed ?? forPerson ?? steps.find((each) => each.hold) ?? steps[0];
    const faults = faultsOf(cluster);
    if (faults.length) {
        return faults.join("; ");
    }
    if (cluster.paused && !failed) {
        return `paused by ${cluster.paused.by}: ${cluster.paused.reason}`;
    }
    if (!step) {
        return [whyNoStep(cluster), requestLine(cluster)].filter(Boolean).join("; ");
    }
    const leftAlone = cluster.drifted && step.hold?.reason === "paused";
    const why = step.failure ?? (step.hold && !leftAlone ? holdText(step.hold) : step.summary);
    const more = steps.length > 1 ? ` (and ${count(steps.length - 1, "more step")})` : "";
    return [`${stepTitle(step)}: ${why}${more}`, requestLine(cluster)].filter(Boolean).join("; ");
}

export function labelsOf(cluster) {
    return Object.entries(cluster.labels ?? {}).map(([name, value]) => `${name}=${value}`);
}

/* Those of the spec, and those of open requests. */
export function allSteps(cluster) {
    return [...cluster.steps, ...cluster.requests.flatMap(({ plan }) => plan?.steps ?? [])];
}

export function jobsOf(steps) {
    const jobs = steps.flatMap((step) => step.jobs ?? []);
    // Where one step waits for a job and another harms it, the harm is shown.
    jobs.sort((a, b) => Boolean(a.cause) - Boolean(b.cause));
    return [...new Map(jobs.map((job) => [job.id, job])).values()];
}
