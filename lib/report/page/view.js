// What the reader has chosen to see. It lives in the URL's fragment, and everything is drawn from there.
import {byId, make} from './dom.js';

/** @typedef {import('./dom.js').Child} Child */

export class View {
    /** Changes to the same keys within this time, such as typing, are one step of the browser's history. */
    static STEP_MS = 1000;

    constructor() {
        this.values = new URLSearchParams(location.hash.slice(1));
        /** @type {(() => void)[]} */
        this.listeners = [];
        this.last = {keys: '', time: 0};
        /** The section in which the reader last did something. */
        this.section = '';
        for (const type of ['pointerdown', 'keydown', 'click']) {
            addEventListener(type,
                ({target}) => this.section = target instanceof Element && target.closest('section')?.id || '', true);
        }
        addEventListener('popstate', () => {
            const at = this.get('at');
            this.values = new URLSearchParams(location.hash.slice(1));
            this.last.keys = '';
            this.draw();
            if (this.get('at') !== at) this.scrollToSection();
        });
    }

    /** @param {string} key */
    get(key) {
        return this.values.get(key) ?? '';
    }

    /** @param {Record<string, string | number | boolean>} changes an empty or false value is the default
     * @param {boolean} [isGradual] */
    set(changes, isGradual = false) {
        const before = `${this.values}`, keys = Object.keys(changes).join();
        for (const [key, value] of Object.entries(changes)) {
            if (value === '' || value === false)
                this.values.delete(key);
            else
                this.values.set(key, value === true ? '1' : `${value}`);
        }
        if (`${this.values}` !== before) {
            if (this.section && !('at' in changes)) this.values.set('at', this.section);
            const continues = isGradual && keys === this.last.keys && performance.now() - this.last.time < View.STEP_MS;
            history[continues ? 'replaceState' : 'pushState'](null, '', `#${this.values}`);
            this.last = {keys, time: performance.now()};
        }
        this.draw();
    }

    scrollToSection() {
        document.getElementById(this.get('at'))?.scrollIntoView();
    }

    draw() {
        this.listeners.forEach(listener => listener());
    }

    /**
     * Makes changes, and goes to a section.
     * @param {string} section @param {Record<string, string | number | boolean>} changes
     */
    visit(section, changes = {}) {
        this.set({...changes, at: section});
        byId(section).scrollIntoView();
        byId(section).focus({preventScroll: true});
    }

    /** @param {string} section @param {Child[]} words */
    link(section, ...words) {
        const onclick = (/** @type {Event} */ event) => {
            event.preventDefault();
            this.visit(section);
        };
        return make('a', {href: `#at=${section}`, onclick}, ...words);
    }

    /** @param {string} key @param {string} words @param {Record<string, string>} [resets] */
    checkbox(key, words, resets = {}) {
        const box = make('input',
            {type: 'checkbox', autocomplete: 'off', onchange: () => this.set({...resets, [key]: box.checked})});
        this.listeners.push(() => box.checked = this.get(key) !== '');
        return make('label', {}, box, ` ${words}`);
    }

    /**
     * A pair of buttons, of which the second is pressed if the key is set.
     * @param {string} key @param {[string, string]} labels @param {Record<string, string>} [resets]
     */
    choices(key, labels, resets = {}) {
        return labels.map((label, index) => {
            const button = make('button', {onclick: () => this.set({...resets, [key]: index > 0})}, label);
            this.listeners.push(() => button.setAttribute('aria-pressed', `${(this.get(key) !== '') === index > 0}`));
            return button;
        });
    }
}
