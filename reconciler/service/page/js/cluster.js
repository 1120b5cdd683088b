/* The view of one cluster. */
import { command, pauseBanner } from "./actions.js";
import { conditionsOf, labelsOf } from "./conditions.js";
import { h } from "./dom.js";
import { ago } from "./format.js";
import { NAMED_NODES_MAX, nodesCard } from "./nodes.js";
import { badge, banner, costOf, revisionOf } from "./parts.js";
import { forecastCard, jobsCard, planCard } from "./plan.js";
import { state } from "./state.js";
import { timelineCard } from "./timeline.js";

function clusterBanners(cluster) {
    const { name, paused, digest } = cluster;
    const everywhere = state.service.paused;
    const ownPause =
        paused && !(everywhere?.since === paused.since && everywhere.reason === paused.reason);
    const unknown =
        cluster.unsettled && state.cluster.events.some((event) => event.result === "unknown");
    return [
        cluster.errors.map((error) => banner("bad", "Failed.", error)),
        cluster.problem && banner("bad", "Not following the newest commit.", cluster.problem),
        cluster.stalled &&
            banner("bad", "Stalled.", "Jobs have held a step past policy.drainDeadline."),
        ownPause && pauseBanner("This cluster is paused.", paused, "--cluster", name),
        cluster.drifted &&
            banner("odd", "Drifted.", "The cluster has changed since it matched this spec."),
        digest && cluster.steps.some((step) => step.hold?.reason === "approval") &&
            banner("warn", "Needs approval.", "Read the plan, then run:",
                   command("approve", digest)),
        unknown && banner("warn", "An operation's outcome is unknown.",
                          "Check what became of it, then run:",
                          command("resolve", "--cluster", name)),
    ];
}

/* A large grid would push the plan out of sight. */
function mainCards(cluster) {
    const nodes = nodesCard(cluster);
    const plan = [planCard(cluster), forecastCard(cluster), jobsCard(cluster)];
    const planFirst = cluster.steps.length && cluster.nodeCount > NAMED_NODES_MAX;
    return planFirst ? [...plan, nodes] : [nodes, ...plan];
}

export function clusterView() {
    const { status: cluster, events } = state.cluster ?? {};
    const fact = (name, value) => h("div", null, h("dt", null, name), h("dd", null, value));
    return h("main", { key: `cluster ${state.route.cluster}` },
        h("div.title", null,
          h("a.back", { href: state.left.hash }, "Clusters"),
          h("h1", { tabindex: -1 }, state.route.cluster),
          cluster && h("span.conditions", null, conditionsOf(cluster).map(badge))),
        !cluster && h("p.empty", null, state.cluster ? "The service has no cluster of this name."
                                                     : !state.lost && "Loading…"),
        cluster && [
            h("dl.facts", null,
              fact("Provider", cluster.provider ?? "–"),
              fact("Revision", revisionOf(cluster)),
              cluster.cost && fact("Cost", costOf(cluster)),
              fact("Seen", ago(cluster.time)),
              labelsOf(cluster).length > 0 && fact("Labels", labelsOf(cluster).join(", "))),
            clusterBanners(cluster),
            h("div.columns", null,
              h("div", null, mainCards(cluster)),
              timelineCard(events)),
        ]);
}
