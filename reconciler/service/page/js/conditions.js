/* What a cluster's status means. */
import { count } from "./format.js";

/* Worst first. A cluster can be in several, such as drifted and held. */
export const CONDITIONS = [
    { id: "failed", label: "Failed", mark: "✕", tone: "bad", test: (c) => c.status === "failed" },
    { id: "stalled", label: "Stalled", mark: "!", tone: "bad", rare: true,
      test: (c) => c.status === "stalled" },
    { id: "behind", label: "Behind git", mark: "↓", tone: "bad", rare: true,
      test: (c) => c.problem },
    { id: "drifted", label: "Drifted", mark: "≠", tone: "odd", test: (c) => c.drifted },
    { id: "held", label: "Held", mark: "◔", tone: "warn", test: (c) => c.status === "held" },
    { id: "paused", label: "Paused", mark: "‖", tone: "warn", rare: true,
      test: (c) => c.paused },
    { id: "pending", label: "Changing", mark: "↻", tone: "busy",
      test: (c) => c.status === "pending" },
    { id: "converged", label: "In sync", mark: "✓", tone: "good",
      test: (c) => c.status === "converged" && !c.problem },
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
    behind: "has a newer change",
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

/* The one line that says most about why a cluster is not in sync. */
export function headline(cluster) {
    const { steps } = cluster;
    const failed = steps.find((step) => step.failure);
    const forPerson = steps.find((step) => ["approval", "manual"].includes(step.hold?.reason));
    const step = failed ?? forPerson ?? steps.find((each) => each.hold) ?? steps[0];
    if (cluster.errors.length || cluster.problem) {
        return [cluster.errors[0], cluster.problem].filter(Boolean).join("; ");
    }
    if (cluster.paused && !failed) {
        return `paused by ${cluster.paused.by}: ${cluster.paused.reason}`;
    }
    if (!step) {
        return cluster.status === "pending" && !cluster.time ? "waits for its first pass" : "";
    }
    const leftAlone = cluster.drifted && step.hold?.reason === "paused";
    const why = step.failure ?? (step.hold && !leftAlone ? holdText(step.hold) : step.summary);
    const more = steps.length > 1 ? ` (and ${count(steps.length - 1, "more step")})` : "";
    return `${stepTitle(step)}: ${why}${more}`;
}

export function labelsOf(cluster) {
    return Object.entries(cluster.labels ?? {}).map(([name, value]) => `${name}=${value}`);
}

export function jobsOf(cluster) {
    const jobs = cluster.steps.flatMap((step) => step.jobs ?? []);
    // Where one step waits for a job and another harms it, the harm is shown.
    jobs.sort((a, b) => Boolean(a.cause) - Boolean(b.cause));
    return [...new Map(jobs.map((job) => [job.id, job])).values()];
}
