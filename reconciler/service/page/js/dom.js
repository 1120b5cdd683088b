/*
 * `h` describes an element, and `patch` makes the document equal to a description. Text becomes
 * text nodes and attribute values, never markup.
 */

/* Children are descriptions, text, arrays of them, or false, null or "" for nothing. */
export function h(selector, attributes, ...children) {
    const [tag, ...classes] = selector.split(".");
    const { key, ...rest } = attributes ?? {};
    if (classes.length) {
        rest.class = classes.join(" ");
    }
    return { tag, key, attributes: rest, children };
}

/* A child without a key is identified by its index. Absent siblings count, so it is stable. */
function flatten(children, path = "", into = []) {
    children.forEach((child, i) => {
        if (Array.isArray(child)) {
            flatten(child, `${path}${i}.`, into);
        } else if (child?.tag) {
            const place = child.key === undefined ? i : `=${child.key}`;
            into.push([`${path}${place}:${child.tag}`, child]);
        } else if (child || child === 0) {
            into.push([`${path}${i}`, String(child)]);
        }
    });
    return into;
}

const drawn = new WeakMap(); /* element to {attributes, children} as last patched */

function patchAttributes(element, before, after) {
    for (const name of Object.keys({ ...before, ...after })) {
        const value = after[name];
        if (value === before[name]) {
            continue;
        }
        if (name.startsWith("on") || name === "value") {
            element[name] = value ?? null;
        } else if (value === undefined || value === null) {
            element.removeAttribute(name);
        } else {
            element.setAttribute(name, value);
        }
    }
}

/* Moving a DOM node drops its focus and selection, so the one that holds `inUse` never moves. */
function arrange(parent, nodes, inUse) {
    let next = parent.firstChild;
    for (const node of nodes) {
        if (node === next || (node.parentNode === parent && node.contains(inUse))) {
            next = node.nextSibling;
        } else {
            parent.insertBefore(node, next);
        }
    }
}

export function patch(element, wanted, inUse) {
    const before = drawn.get(element) ?? { attributes: {}, children: new Map() };
    const children = new Map();
    patchAttributes(element, before.attributes, wanted.attributes);
    for (const [key, child] of flatten(wanted.children)) {
        const node = before.children.get(key) ??
            (child.tag ? document.createElement(child.tag) : document.createTextNode(child));
        if (child.tag) {
            patch(node, child, inUse);
        } else if (node.data !== child) {
            node.data = child;
        }
        children.set(key, node);
    }
    for (const [key, node] of before.children) {
        if (!children.has(key)) {
            node.remove();
        }
    }
    arrange(element, children.values(), inUse);
    drawn.set(element, { attributes: wanted.attributes, children });
}
