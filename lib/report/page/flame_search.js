// A flame graph's search: the box, the list of the functions that match, and the steps between them.
import {callTree, findFrames, sizeOf} from './call_tree.js';
import {fill, keepFocus, keyed, linkButton, make, quiet} from './dom.js';
import {clamp, counted, entry, percent, whenChanged} from './format.js';
import {Labels} from './names.js';
import {Code} from './recording.js';
import {View} from './view.js';

/** @typedef {import('./call_tree.js').Frame} Frame */

export class FlameSearch {
    static LISTED = 4;

    /** @param {View} view @param {string} prefix of its keys @param {(frame: Frame, takesFocus: boolean) => void} reveal */
    constructor(view, prefix, reveal) {
        this.view = view;
        this.prefix = prefix;
        this.reveal = reveal;
        this.found = findFrames(callTree([], false), () => false);
        this.box = make('input', {
            type: 'search',
            placeholder: 'Search',
            ariaLabel: 'Search functions',
            autocomplete: 'off',
            oninput: () => view.set({[`${prefix}search`]: this.box.value, [`${prefix}match`]: ''}, true),
            onkeydown: (/** @type {KeyboardEvent} */ event) => {
                if (event.key === 'Enter') this.step(event.shiftKey ? -1 : 1);
            }
        });
        this.steps = [-1, 1].map(
            direction => make('button',
                {ariaLabel: direction < 0 ? 'Previous match' : 'Next match', onclick: () => this.step(direction)},
                direction < 0 ? '↑' : '↓'));
        this.list = make('div', {className: 'matches'});
        this.find = whenChanged((/** @type {Frame} */ root, /** @type {string} */ text) => {
            const wanted = text.toLowerCase();
            /** @type {Map<Code, boolean>} */
            const known = new Map();
            this.found = findFrames(text ? root : callTree([], false),
                code => entry(known, code, () => code.name.toLowerCase().includes(wanted)));
        });
    }

    get text() {
        return this.view.get(`${this.prefix}search`);
    }

    /** The position of the match that the reader has gone to; or -1. */
    get current() {
        return this.found.matches.findIndex(({frame}) => frame.site.code.id === this.view.get(`${this.prefix}match`));
    }

    /** @param {number} direction */
    step(direction) {
        const {matches} = this.found, from = Math.max(this.current, direction < 0 ? 0 : -1);
        if (matches.length) this.reveal(matches[(from + direction + matches.length) % matches.length].frame, false);
    }

    /** @param {Frame} root */
    draw(root) {
        if (this.box.value !== this.text) this.box.value = this.text;
        this.find(root, this.text);
        const {matches} = this.found, {current} = this;
        const first = clamp(current - 1, 0, matches.length - FlameSearch.LISTED),
              shown = matches.slice(first, first + FlameSearch.LISTED);
        const labels = new Labels(shown.map(({frame}) => frame.site.code.name));
        this.steps.forEach(button => button.disabled = !matches.length);
        this.list.hidden = !this.text;
        keepFocus(this.list,
            () => fill(this.list,
                quiet(!matches.length ? 'No function matches.' :
                        current < 0   ? counted(matches.length, 'function') :
                                        `${current + 1} of ${matches.length}`),
                ...shown.map(({frame, ns}, i) => {
                    const {name, id} = frame.site.code;
                    const button = linkButton(
                        `${labels.of(name, 30)} ${percent(ns / sizeOf(root))}`, () => this.reveal(frame, true));
                    button.setAttribute('aria-current', `${first + i === current}`);
                    return keyed(button, id);
                })));
    }
}
