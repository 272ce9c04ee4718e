// A flame graph with zoom, search and an inverted view. Its frames are buttons, for keyboard access.
import {calleesOf, callTree, framesAlong, pathOf, placeFrames, sizeOf} from './call_tree.js';
import {fill, legendItems, make, printable, quiet} from './dom.js';
import {FlameSearch} from './flame_search.js';
import {clamp, duration, percent, signed, whenChanged} from './format.js';
import {Labels, shortName} from './names.js';
import {View} from './view.js';

/** @typedef {import('./dom.js').Child} Child */
/** @typedef {import('./call_tree.js').Frame} Frame */
/** @typedef {import('./call_tree.js').PlacedFrame} PlacedFrame */
/** @typedef {import('./stacks.js').Stack} Stack */

export class FlameGraph {
    static ROW_HEIGHT = 20;
    static CHARACTER_WIDTH = 7;

    /** @param {HTMLElement} parent @param {View} view @param {string} prefix of its keys @param {Child[]} tools */
    constructor(parent, view, prefix, ...tools) {
        this.parent = parent;
        this.view = view;
        this.prefix = prefix;
        /** @type {Stack[]} */
        this.stacks = [];
        /** @type {(PlacedFrame & {button: HTMLElement})[]} */
        this.drawn = [];
        this.isDifference = this.isMeasured = false;
        this.note = '';
        /** More to say of a frame, or to do with it.
         * @type {(frame: Frame) => Child[]} */
        this.remarksOn = () => [];
        this.root = callTree([], false);
        this.search = new FlameSearch(view, prefix, (frame, takesFocus) => this.reveal(frame, takesFocus));
        this.out = make('button', {onclick: () => this.zoom(this.root)}, 'Zoom out');
        this.total = quiet();
        this.total.setAttribute('role', 'status');
        /** The frame whose details are shown while the pointer is not on another.
         * @type {Frame | undefined} */
        this.chosen = undefined;
        this.frames = make('div', {className: 'frames', onmouseleave: () => this.showDetail(this.chosen)});
        this.detail = make('div', {className: 'detail frame-detail'});
        this.legend = make('ul', {className: 'legend'});
        this.plant = whenChanged((/** @type {Stack[]} */ stacks, /** @type {boolean} */ isInverted) => this.root =
                                     callTree(stacks, isInverted));
        this.drawIfChanged = whenChanged((/** @type {unknown[]} */..._) => this.drawFrames());
        fill(parent,
            make('div', {className: 'tools'}, ...tools, this.search.box, ...this.search.steps,
                view.checkbox(`${prefix}inverted`, 'Inverted', {[`${prefix}zoom`]: ''}), this.out, this.total),
            this.search.list, make('div', {className: 'deep'}, this.frames), this.detail, this.legend);
        addEventListener('resize', () => this.draw());
    }

    /** @param {Stack[] | null} stacks null if nothing was measured @param {string} note follows the total
     * @param {[string, string][]} legend */
    show(stacks, note, legend) {
        this.stacks = stacks ?? [];
        this.note = note;
        this.isMeasured = stacks !== null;
        fill(this.legend, ...legendItems([...legend, ['var(--block)', 'smaller frames, as one']]));
    }

    draw() {
        this.plant(this.stacks, this.view.get(`${this.prefix}inverted`) !== '');
        this.search.draw(this.root);
        this.drawIfChanged(this.root, this.parent.clientWidth, Labels.isFull,
            ...['zoom', 'search', 'match'].map(key => this.view.get(this.prefix + key)));
        fill(this.total, this.isMeasured && `${duration(this.root.ns)} `, this.note,
            this.search.text && `; ${percent(this.search.found.ns / sizeOf(this.root))} matches`);
    }

    /** @param {Frame} frame */
    figuresOf({ns, before}) {
        return this.isDifference ?
            `from ${duration(before)} to ${duration(ns)} with its callees, ${signed(ns - before, duration)}` :
            `${duration(ns)}, ${percent(ns / this.root.ns)}`;
    }

    /** @param {Frame | undefined} frame */
    showDetail(frame) {
        if (!frame) return fill(this.detail);
        const {code: {name, module}, inlined} = frame.site;
        fill(this.detail,
            make('p', {}, make('b', {}, shortName(name, 70)),
                `${inlined ? ' (inlined)' : ''}${module ? ` in ${module}` : ''}: `, this.figuresOf(frame),
                ...this.remarksOn(frame)),
            name !== shortName(name, 70) && make('p', {className: 'quiet full-name', tabIndex: 0}, name));
    }

    /** @param {Frame} frame @param {number} largest the largest tested change among the drawn frames */
    background({site, tested, skipped}, largest) {
        if (skipped !== undefined) return 'var(--block)';
        if (!this.isDifference)
            return `var(--${site.code.module === '[kernel]' ? 'kernel' : site.library ? 'library' : 'own'})`;
        return `color-mix(in srgb, rgb(var(--${tested > 0 ? 'heat' : 'cold'})) ${
            50 * Math.abs(tested) / largest || 0}%, var(--library))`;
    }

    /** @param {Frame} frame */
    zoom(frame) {
        this.view.set({[`${this.prefix}zoom`]: pathOf(frame)});
        this.drawn.find(({button}) => button.tabIndex === 0)?.button.focus({preventScroll: true});
    }

    /**
     * Zooms until a frame is wide enough to read, and brings it into view.
     * @param {Frame} frame @param {boolean} takesFocus @param {Record<string, string>} [changes] to make with it
     */
    reveal(frame, takesFocus, changes = {}) {
        const WIDE = 0.1;
        let zoomed = frame;
        while (zoomed.parent && sizeOf(frame) >= WIDE * sizeOf(zoomed.parent)) zoomed = zoomed.parent;
        this.view.set(
            {...changes, [`${this.prefix}zoom`]: pathOf(zoomed), [`${this.prefix}match`]: frame.site.code.id});
        const button = this.drawn.find(it => it.frame === frame)?.button;
        if (takesFocus) button?.focus({preventScroll: true});
        this.bringIntoView(button);
        this.showDetail(this.chosen = frame);
    }

    /** @param {HTMLElement | undefined} button */
    bringIntoView(button) {
        const pane = this.frames.parentElement;
        if (!button || !pane) return;
        const margin = Math.min(2 * FlameGraph.ROW_HEIGHT, pane.clientHeight / 4);
        pane.scrollTop = clamp(pane.scrollTop, button.offsetTop + button.offsetHeight + margin - pane.clientHeight,
            button.offsetTop - margin);
        this.parent.scrollIntoView({block: 'nearest'});
    }

    drawFrames() {
        const line = framesAlong(this.root, this.view.get(`${this.prefix}zoom`)), zoomed = line[line.length - 1];
        const placed = sizeOf(this.root) ? placeFrames(line) : [], {matches, holders} = this.search.found;
        const matching = new Set(matches.map(({frame}) => frame.site.code)),
              current = this.view.get(`${this.prefix}match`);
        const largest = placed.reduce((most, {frame}) => Math.max(most, Math.abs(frame.tested)), 0);
        const characters = this.parent.clientWidth / FlameGraph.CHARACTER_WIDTH;
        const labels = new Labels(placed.filter(it => it.width * characters > 3).map(it => it.frame.site.code.name));
        this.drawn = placed.map((place, index) => {
            const {frame, depth, left, width} = place, {code, inlined} = frame.site;
            const change = this.isDifference ? ` ${signed(frame.ns - frame.before, duration)}` : '';
            const holdsMatch = frame.skipped !== undefined && calleesOf(frame).some(it => holders.has(it));
            const classes = {
                match: matching.has(code),
                holds: holdsMatch,
                current: current !== '' && code.id === current,
                inlined,
                outer: depth < line.length - 1,
                block: frame.skipped !== undefined
            };
            const button = make('button', {
                className: Object.entries(classes).flatMap(([name, is]) => is ? name : []).join(' '),
                ariaLabel: printable(`${code.name.slice(0, 300)}: ${this.figuresOf(frame)}`),
                tabIndex: frame === zoomed ? 0 : -1,
                onmousemove: () => this.showDetail(frame),
                onfocus: () => {
                    this.drawn.forEach(it => it.button.tabIndex = it.button === button ? 0 : -1);
                    this.showDetail(this.chosen = frame);
                    if (button.matches(':focus-visible')) this.bringIntoView(button);
                },
                onclick: () => this.zoom(frame),
                onkeydown: (/** @type {KeyboardEvent} */ event) => this.onKey(event, index),
                style: {
                    left: `${100 * left}%`,
                    width: `${100 * width}%`,
                    top: `${depth * FlameGraph.ROW_HEIGHT}px`,
                    background: this.background(frame, largest)
                },
            },
                width * characters > 3 && labels.of(code.name, width * characters - 1 - change.length) + change);
            return {...place, button};
        });
        const buttons = document.createDocumentFragment();
        this.drawn.forEach(({button}) => buttons.append(button));
        const hadFocus = this.frames.contains(document.activeElement);
        this.frames.replaceChildren(buttons);
        this.frames.style.height = `${((placed[placed.length - 1]?.depth ?? -1) + 1) * FlameGraph.ROW_HEIGHT}px`;
        this.out.disabled = line.length === 1;
        const first = this.drawn.find(it => it.button.classList.contains('current')) ??
            this.drawn.find(it => it.frame === matches[0]?.frame);
        const pane = this.frames.parentElement, shown = first ?? this.drawn[line.length - 1];
        if (pane && shown) pane.scrollTop = shown.button.offsetTop - pane.clientHeight / 3;
        this.showDetail(this.chosen = shown?.frame);
        if (hadFocus) this.drawn[line.length - 1]?.button.focus({preventScroll: true});
    }

    /** @param {KeyboardEvent} event @param {number} index */
    onKey(event, index) {
        const {depth, left, width} = this.drawn[index], SLACK = 1e-9;
        const beside = (/** @type {number} */ at) => this.drawn[at]?.depth === depth ? this.drawn[at] : undefined;
        /** @type {Record<string, {button: HTMLElement} | undefined>} */
        const targets = {
            ArrowLeft: beside(index - 1),
            ArrowRight: beside(index + 1),
            ArrowUp: this.drawn.find(it => it.depth === depth - 1 && it.left + it.width > left + SLACK),
            ArrowDown: this.drawn.find(
                it => it.depth === depth + 1 && it.left > left - SLACK && it.left < left + width - SLACK),
        };
        if (event.key === 'Escape') this.zoom(this.root);
        if (!(event.key in targets)) return;
        event.preventDefault();
        targets[event.key]?.button.focus({preventScroll: true});
    }
}
