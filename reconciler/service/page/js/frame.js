/* What surrounds each view: the masthead, the service's banners, the footer, the token form. */
import { pauseBanner } from "./actions.js";
import { setToken, TOKEN_INPUT } from "./api.js";
import { h } from "./dom.js";
import { ago, commit, duration, person } from "./format.js";
import { alerts } from "./freshness.js";
import { forgetData, refresh } from "./load.js";
import { banner, shorten } from "./parts.js";
import { draw, state } from "./state.js";

export function tokenView() {
    const onsubmit = (event) => {
        event.preventDefault();
        setToken(event.target.elements.token.value.trim());
        refresh();
    };
    return h("main", { key: "token" }, h("form.card.token", { onsubmit },
        h("h1", null, "This service needs a token"),
        h("label.dim", { for: "token" },
          "Any token of its --tokens file will do. This tab keeps it until it is closed."),
        h("input", { id: "token", ...TOKEN_INPUT }),
        state.tokenRefused &&
            h("p.note", { "data-tone": "bad", role: "alert" }, "The service refused that token."),
        h("button.primary", { type: "submit" }, "Show the clusters")));
}

export function serviceBanners() {
    const { service } = state;
    const [errors, more] = shorten("errors", service?.errors ?? [], 3, "error");
    return h("div.banners", { role: "status" },
        service?.problem && banner("bad", "Git:", service.problem,
            service.revision && h("p", null, "Clusters are kept at their last good revision.")),
        errors.length > 0 && !state.route.cluster &&
            banner("bad", "The repository has errors.", errors.map((x) => h("p", null, x)), more),
        service?.paused && pauseBanner(service.paused));
}

export function masthead() {
    const { service } = state;
    return h("header.masthead", null,
        h("a.brand", { href: "#/" }, "sconverge"),
        h("span.head", null, service?.revision && [
            service.branch && [h("b", null, service.branch), " "], commit(service.revision), " ",
            service.subject, " ", h("span.dim", null, person(service.author)),
        ]),
        service && h("span.pulse", { "data-tone": alerts()[0]?.tone ?? "good" },
                     "fetched ", ago(service.fetched)));
}

export function footer() {
    const { service } = state;
    const forget = () => {
        setToken(null);
        forgetData();
        draw();
        refresh();
    };
    return service && h("footer", null,
        [
            `sconverge ${service.version}`,
            service.repository,
            service.intervalSeconds && `polled every ${duration(service.intervalSeconds)}`,
            service.selector?.length && `only ${service.selector}`,
        ].filter(Boolean).join(" · "),
        state.token && h("button", { type: "button", onclick: forget }, "Forget the token"));
}
