/* A cluster's steps, the forecast of its rollout, and the jobs in the way. */
import { advice } from "./command.js";
import { allSteps, holdText, jobsOf, opName } from "./conditions.js";
import { h } from "./dom.js";
import { amountOf, at, count, duration, hostlist, NUMBERS } from "./format.js";
import { badge, card, shorten, table } from "./parts.js";

const JOBS_SHOWN = 10;

const IMPACTS = {
    none: { label: "no impact", tone: "off" },
    service: { label: "restarts a service", tone: "busy" },
    jobs: { label: "needs empty nodes", tone: "warn" },
    destructive: { label: "destructive", tone: "bad" },
};

function stepItem(step, cluster) {
    const sign = { add: ["+", "good"], remove: ["−", "bad"] }[step.change] ?? ["~", "warn"];
    const note = step.note ?? (step.drains ? "drains first" : null);
    return h("li", null,
        h("span.sign", { "data-tone": sign[1], title: step.change }, sign[0]),
        h("div", null,
          h("div.what", null,
            h("strong", null, opName(step)), h("code", null, step.target),
            badge(IMPACTS[step.impact] ?? { label: step.impact, tone: "off" })),
          h("p", null, step.summary,
            note && note !== step.hold?.detail && h("span.dim", null, ` · ${note}`)),
          step.grantsRoot &&
              h("p.note", { "data-tone": "bad" }, `grants root to ${step.grantsRoot}`),
          step.failure &&
              h("p.note", { "data-tone": "bad" }, `failed: ${advice(step.failure, cluster)}`),
          step.hold && h("p.note", { "data-tone": "warn" }, advice(holdText(step.hold), cluster))));
}

export function stepList(steps, cluster) {
    return h("ol.steps", null, steps.map((step) => stepItem(step, cluster)));
}

export function planNotes(cluster) {
    return cluster.notes.map((note) => h("p.dim", null, `Note: ${advice(note, cluster)}`));
}

export function planCard(cluster) {
    const [steps, more] = shorten("steps", cluster.steps, 20, "step");
    const settled = !cluster.errors.length && !cluster.unsettled && !cluster.specChanged &&
        !cluster.specInvalid && !cluster.specGone && cluster.health !== "unreachable";
    return card("Plan", steps.length > 0 && `${count(cluster.steps.length, "step")} left`,
        steps.length ? stepList(steps, cluster)
                     : h("p.empty", null, settled ? "It equals its spec." : "No step is planned."),
        more,
        planNotes(cluster));
}

export function forecastCard({ forecast }) {
    if (!forecast) {
        return null;
    }
    const { doneBy, expectedEnd, idleGpuHours, idleCost, currency } = forecast;
    const { nodes, nodesDone, changeSeconds, learned } = forecast;
    const idle = [
        idleGpuHours >= 0.05 && `${amountOf(idleGpuHours)} GPU-hours`,
        idleCost > 0 && amountOf(idleCost, currency),
    ].filter(Boolean);
    const facts = [
        expectedEnd && ["Ends about", at(expectedEnd)],
        doneBy ? ["At the latest", at(Math.ceil(doneBy / 60) * 60)]
               : ["No latest end", forecast.whyUnbounded],
        idle.length > 0 && ["Idles about", idle.join(" · ")],
        ["One node takes", duration(changeSeconds) + (learned ? "" : ", assumed")],
    ].filter(Boolean);
    return card("Rollout", `${NUMBERS.format(nodesDone)} of ${count(nodes, "node")} done`,
        h("dl.forecast", null, facts.map(([name, value]) =>
            h("div", { key: name }, h("dt", null, name), h("dd", null, value)))));
}

function jobsOutlook(jobs) {
    const running = jobs.filter((job) => job.state !== "PENDING");
    const gpuHours = running.reduce((sum, job) => sum + job.gpus * job.elapsedSeconds / 3600, 0);
    const ends = running.length === jobs.length && jobs.every((job) => job.endTime);
    const last = jobs.reduce((latest, job) => Math.max(latest, job.endTime), 0);
    return [
        count(jobs.length, "job"),
        gpuHours >= 1 && ` · ${count(Math.round(gpuHours), "GPU-hour")} so far`,
        running.some((job) => job.limitSeconds === null)
            ? " · no time limit says when"
            : ends && [" · time limits end by ", at(last)],
    ];
}

function jobRow(job) {
    const limit = job.limitSeconds === null ? ", no limit" : ` of ${duration(job.limitSeconds)}`;
    return h("tr", { key: job.id },
        h("th", { scope: "row" }, job.name, h("small", null, job.id)),
        h("td.fact", { "data-label": "User" }, job.user),
        h("td.fact", { "data-label": "Nodes" }, h("code", null, hostlist(job.nodes) || "–")),
        h("td.fact", { "data-label": "GPUs" }, job.gpus || "–"),
        h("td.fact", { "data-label": "Time" },
          job.state === "PENDING" ? `pending${job.reason ? ` (${job.reason})` : ""}`
                                  : duration(job.elapsedSeconds) + limit),
        h("td.fact", { "data-label": "Effect" },
          job.cause ? `${job.effect}: ${job.cause}` : "waits"));
}

export function jobsTable(jobs) {
    return table("jobs", ["Job", "User", "Nodes", "GPUs", "Time", "Effect"], jobs.map(jobRow));
}

export function jobsCard(cluster) {
    const jobs = jobsOf(allSteps(cluster));
    const [shown, more] = shorten("jobs", jobs, JOBS_SHOWN, "job");
    return jobs.length > 0 && card("Jobs in the way", jobsOutlook(jobs), jobsTable(shown), more);
}
