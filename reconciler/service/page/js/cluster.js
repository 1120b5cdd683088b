/* The view of one cluster. */
import { approvalBanner, pauseBanner, pauseButton, resolveBanner } from "./actions.js";
import { advice } from "./command.js";
import { conditionsOf, isOverdue, isSamePause, labelsOf } from "./conditions.js";
import { h } from "./dom.js";
import { ago, at } from "./format.js";
import { dataTime } from "./freshness.js";
import { NAMED_NODES_MAX, nodesCard } from "./nodes.js";
import { badge, banner, costOf, revisionOf } from "./parts.js";
import { forecastCard, jobsCard, planCard } from "./plan.js";
import { requestsCard } from "./requests.js";
import { state } from "./state.js";
import { timelineCard } from "./timeline.js";

function faultBanners(cluster) {
    const { health, healthDetail, specInvalid, specGone } = cluster;
    const errors = cluster.errors.filter((error) => error !== healthDetail);
    return [
        health === "unreachable" && banner("bad", "Unreachable.", healthDetail),
        health === "down" && banner("bad", "No node takes jobs.", healthDetail),
        health === "degraded" && banner("warn", "Degraded.", healthDetail),
        errors.map((error) => banner("bad", "Failed.", advice(error, cluster))),
        (specInvalid || specGone) &&
            banner("bad", "Not following the newest commit.", cluster.problem),
        cluster.stalled &&
            banner("bad", "Stalled.", "Jobs have held a step past policy.drainDeadline."),
        isOverdue(cluster) && banner("warn", "Old news.", "No pass has reported since ",
                                     at(cluster.time), ". This page shows how things stood then."),
    ];
}

function ownPause({ paused }) {
    return !isSamePause(paused, state.service.paused) && paused;
}

function clusterBanners(cluster) {
    return [
        faultBanners(cluster),
        cluster.specChanged && banner("busy", "Its spec has changed.",
                                      "Until a pass reports, the plan is that of the earlier one."),
        ownPause(cluster) && pauseBanner(cluster.paused, cluster.name),
        cluster.policyPaused && banner("warn", "Paused by its spec.",
                                       "No change is made until a commit unsets policy.paused."),
        cluster.drifted &&
            banner("odd", "Drifted.", "The cluster has changed since it matched this spec."),
        cluster.digest && approvalBanner(cluster),
        cluster.resolvable.map((item) => resolveBanner(cluster, item)),
    ];
}

/* A large grid would push the plan out of sight. */
function mainCards(cluster) {
    const nodes = nodesCard(cluster);
    const plan = [
        requestsCard(cluster), planCard(cluster), forecastCard(cluster), jobsCard(cluster),
    ];
    const hasWork = cluster.steps.length || cluster.requests.length;
    const planFirst = hasWork && cluster.nodeCount > NAMED_NODES_MAX;
    return planFirst ? [...plan, nodes] : [nodes, ...plan];
}

export function clusterView() {
    const { status: cluster, events } = state.cluster ?? {};
    const fact = (name, value) => h("div", null, h("dt", null, name), h("dd", null, value));
    return h("main", { key: `cluster ${state.route.cluster}` },
        h("div.title", null,
          h("a.back", { href: state.left.hash }, "Clusters"),
          h("h1", { tabindex: -1 }, state.route.cluster),
          cluster && h("span.conditions", null, conditionsOf(cluster).map(badge)),
          dataTime(),
          cluster && !ownPause(cluster) && pauseButton(cluster.name)),
        !cluster && h("p.empty", null, state.cluster ? "The service has no cluster of this name."
                                                     : !state.lost && "Loading…"),
        cluster && [
            h("dl.facts", null,
              fact("Provider", cluster.provider ?? "–"),
              fact("Revision", revisionOf(cluster)),
              cluster.cost && fact("Cost", costOf(cluster)),
              fact("Checked", ago(cluster.time)),
              labelsOf(cluster).length > 0 && fact("Labels", labelsOf(cluster).join(", "))),
            clusterBanners(cluster),
            h("div.columns", null,
              h("div", null, mainCards(cluster)),
              timelineCard(events)),
        ]);
}
