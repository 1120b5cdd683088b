/* What an operator can do: approve, pause, unpause and resolve. dialog.js describes an action. */
import { isSamePause, jobsOf } from "./conditions.js";
import { actionButton } from "./dialog.js";
import { h } from "./dom.js";
import { at, clock, commit } from "./format.js";
import { banner, costOf } from "./parts.js";
import { jobsTable, planNotes, stepList } from "./plan.js";
import { state } from "./state.js";

const RESOLVABLE = {
    outcome: {
        title: "An operation's outcome is unknown.", button: "I have checked it",
        effect: "Check with the provider what became of it. If the cluster does not show it, " +
                "it is then sent again, and may be paid for again.",
    },
    step: {
        title: "A step must be made by hand.", button: "I have made it",
        effect: "This only records the step as made. It changes nothing on the cluster.",
    },
    refusal: {
        title: "A change was refused.", button: "Try it again",
        effect: "The service tries the change again at once. Mend the cause first.",
    },
};

function coveredList(cluster) {
    return h("ul.covered", null, cluster.digestCovers.map((title) => h("li", null, title)));
}

function approval(cluster) {
    const { name, digest } = cluster;
    const jobs = jobsOf(cluster.steps);
    return {
        title: `Approve the plan of ${name}`,
        content: [
            h("p", null, "The digest ", h("code", null, digest), " covers:"), coveredList(cluster),
            h("h3", null, "The whole plan, as of ", clock(cluster.time),
              cluster.revision && [", for commit ", commit(cluster.revision)]),
            stepList(cluster.steps, cluster),
            cluster.cost && h("p", null, "Cost: ", costOf(cluster)),
            planNotes(cluster),
            jobs.length > 0 && [h("h3", null, "Jobs in the way"), jobsTable(jobs)],
        ],
        button: "Approve", path: "approve",
        body: () => ({ digest }),
        words: () => ["approve", digest],
        outdated: () => state.cluster?.status?.digest !== digest &&
            "The plan has changed since you opened this. Close it, and read the new one.",
    };
}

export function approvalBanner(cluster) {
    if (cluster.approved) {
        return banner("busy", "Approved.", "The next pass takes it up.");
    }
    const loosens = cluster.digestCovers.some((title) => title.startsWith("policy: "));
    return banner("warn", loosens ? "A looser policy needs approval." : "Needs approval.",
                  "Digest ", h("code", null, cluster.digest), coveredList(cluster),
                  actionButton("Review and approve…", () => approval(cluster)));
}

/* Without a name, these two are for all clusters. */

export function pauseButton(name) {
    return actionButton(name ? "Pause…" : "Pause all…", () => ({
        title: `Pause ${name ?? "all clusters"}`,
        content: h("p", null, "No change begins until someone unpauses. Work that has started ",
                   "goes on, jobs keep running, and nodes that are drained stay so."),
        button: "Pause", path: "pause", needsReason: true,
        body: (reason) => ({ clusters: name ? [name] : [], reason }),
        words: (reason) => ["pause", `--reason=${reason}`, ...(name ? ["--cluster", name] : [])],
    }));
}

export function pauseBanner(pause, name) {
    const what = [pause.reason, ` (by ${pause.by}, `, at(pause.since), ")"];
    const current = () => (name ? state.cluster?.status : state.service)?.paused;
    const unpause = () => ({
        title: name ? `Unpause ${name}` : "End the pause of all clusters",
        content: [
            h("p", null, "It was paused for: ", what),
            h("p", null, "Changes that wait begin at once, and changes made by hand are undone.",
              !name && " A cluster that was also paused by itself stays paused."),
        ],
        button: "Unpause", path: "unpause",
        body: () => ({ clusters: [name ?? "*"] }),
        words: () => ["unpause", ...(name ? ["--cluster", name] : [])],
        outdated: () => !isSamePause(current(), pause) &&
            "This pause has ended, or another has taken its place.",
    });
    return banner("warn", name ? "This cluster is paused." : "Every cluster is paused.", what,
        name && state.service.paused ? h("p", null, "To unpause it, first end the pause of all.")
                                     : actionButton("Unpause…", unpause));
}

export function resolveBanner(cluster, { kind, target, summary }) {
    const { title, button, effect } = RESOLVABLE[kind];
    const { name } = cluster;
    const step = kind === "step" && cluster.steps.find((each) => each.target === target);
    const waits = () => state.cluster?.status?.resolvable.some(
        (each) => each.kind === kind && each.target === target);
    const resolve = () => ({
        title: `Resolve, on ${name}`,
        content: [step ? stepList([step], cluster) : h("p", null, summary), h("p", null, effect)],
        button, path: "resolve",
        body: () => ({ cluster: name, steps: [target] }),
        words: () => ["resolve", "--cluster", name, `--step=${target}`],
        outdated: () => !waits() && "This no longer waits to be resolved.",
    });
    return banner("warn", title, kind !== "refusal" && summary, actionButton("Resolve…", resolve));
}
