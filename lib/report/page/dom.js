// Builds DOM elements. Names from the data only ever become text nodes.

/** @typedef {Node | string | null | false | undefined} Child */

/**
 * Escapes the characters that would hide or reorder the text around them.
 * @param {string} text
 */
export function printable(text) {
    return text.replace(/[\0-\x08\n-\x1f\x7f-\x9f\u200e\u200f\u2028-\u202e\u2066-\u2069]/g, character => {
        const code = character.charCodeAt(0);
        return code < 0x100 ? `\\x${code.toString(16).padStart(2, '0')}` : `\\u${code.toString(16)}`;
    });
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
    parent.replaceChildren();
    for (const child of children)
        if (child) parent.append(typeof child === 'string' ? printable(child) : child);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {object} properties of the element; `style` is a map @param {Child[]} children
 */
export function make(tag, properties = {}, ...children) {
    const element = document.createElement(tag);
    const {style, ...rest} = /** @type {{style?: object}} */ (properties);
    Object.assign(element.style, style);
    fill(Object.assign(element, rest), ...children);
    return element;
}

/** @param {string} id */
export const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} text */
export const code = text => make('code', {}, text);

/** @param {Child[]} children */
export const quiet = (...children) => make('span', {className: 'quiet'}, ...children);

/** @param {string} text */
export const numberCell = text => make('td', {className: 'number'}, text);

/**
 * A table. A heading that starts with a space marks a numeric column.
 * @param {string[]} headings @param {Child[]} rows
 */
export function table(headings, rows) {
    const cells = headings.map(text => make('th', {className: text[0] === ' ' ? 'number' : ''}, text.trim()));
    return make('table', {}, headings.length > 0 && make('tr', {}, ...cells), ...rows);
}

/** @param {[string, string][]} entries a background and what it stands for */
export function legendItems(entries) {
    return entries.map(
        ([background, text]) => make('li', {}, make('span', {className: 'swatch', style: {background}}), text));
}

/** @param {string} text @param {() => void} onclick */
export const linkButton = (text, onclick) => make('button', {className: 'link', onclick}, text);

/**
 * Keeps the keyboard's focus on the control with the same `data-key`, while `draw` replaces an element's contents.
 * @param {HTMLElement} parent @param {() => void} draw
 */
export function keepFocus(parent, draw) {
    const focused = document.activeElement, key = parent.contains(focused) && focused?.getAttribute('data-key');
    draw();
    if (key) [...parent.querySelectorAll('button')].find(it => it.dataset.key === key)?.focus({preventScroll: true});
}

/** @template {HTMLElement} T @param {T} element @param {string} key */
export function keyed(element, key) {
    element.dataset.key = key;
    return element;
}
