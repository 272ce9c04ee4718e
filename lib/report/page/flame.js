// A flame graph with zoom, search and an inverted view. Its frames are buttons, for keyboard access.

/**
 * @typedef {{name: string, module?: string, inlined?: boolean, library?: boolean}} FrameName
 * @typedef {{frames: FrameName[], ns: number, before?: number}} Stack outermost first; `before` is the base's time
 * @typedef {{id: FrameName, ns: number, before: number, parent?: Frame,
 *            children: Map<string, Frame>, button?: HTMLElement}} Frame
 */

class FlameGraph {
    static ROW_HEIGHT = 20;
    static NARROWEST = 0.003;

    /** @param {HTMLElement} parent @param {Child[]} tools extra controls for the toolbar */
    constructor(parent, ...tools) {
        /** @type {Stack[]} */
        this.stacks = [];
        /**
         * The names from the root to the zoomed frame.
         * @type {string[]}
         */
        this.path = [];
        this.isDifference = this.isMeasured = false;
        this.note = '';
        this.root = this.buildTree();
        this.inverted = make('input', {type: 'checkbox', onchange: () => this.rebuild()});
        this.search = make('input',
            {type: 'search', placeholder: 'Search', ariaLabel: 'Search functions', oninput: () => this.draw()});
        this.out = make('button', {onclick: () => this.zoom(this.root)}, 'Zoom out');
        this.total = quiet();
        this.total.setAttribute('role', 'status');
        this.frames = make('div', {className: 'frames'});
        this.detail = make('p', {className: 'detail'});
        this.legend = make('ul', {className: 'legend'});
        fill(parent,
            make('div', {className: 'tools'}, ...tools, this.search, make('label', {}, this.inverted, ' Inverted'),
                this.out, this.total),
            make('div', {className: 'deep'}, this.frames), this.detail, this.legend);
    }

    /** @param {Stack[]} stacks @param {string} note follows the total @param {[string, string][]} legend */
    show(stacks, note, legend) {
        this.stacks = stacks;
        this.note = note;
        this.isMeasured = true;
        this.root = this.buildTree();
        fill(this.legend, ...legendItems(legend));
        this.draw();
    }

    /** @param {string} reason */
    showUnmeasured(reason) {
        this.show([], reason, []);
        this.isMeasured = false;
        this.draw();
    }

    rebuild() {
        this.path = [];
        this.root = this.buildTree();
        this.draw();
    }

    /** @returns {Frame} */
    buildTree() {
        /** @param {FrameName} id @param {Frame} [parent] @returns {Frame} */
        const frameOf = (id, parent) => ({id, parent, ns: 0, before: 0, children: new Map()});
        const root = frameOf({name: 'all', library: true});
        for (const {frames, ns, before = 0} of this.stacks) {
            let frame = root;
            for (const id of [undefined, ...this.inverted.checked ? [...frames].reverse() : frames]) {
                const parent = frame;
                frame = id ? entry(parent.children, id.name, () => frameOf(id, parent)) : root;
                frame.ns += ns;
                frame.before += before;
            }
        }
        return root;
    }

    /**
     * In a differential graph, a frame that only the base has still gets a width.
     * @param {{ns: number, before?: number}} frame
     */
    size(frame) {
        return frame.ns + (frame.before ?? 0);
    }

    /** @param {Frame} frame */
    describe(frame) {
        const {id, ns, before} = frame;
        const name = `${id.name}${id.inlined ? ' (inlined)' : ''}${id.module ? ` in ${id.module}` : ''}`;
        return this.isDifference ?
            `${name}: from ${duration(before)} to ${duration(ns)}, ${signed(ns - before, duration)}` :
            `${name}: ${duration(ns)}, ${percent(ns / this.root.ns)}`;
    }

    /** @param {Frame} frame @param {number} largest the largest change among the drawn frames */
    background({id, ns, before}, largest) {
        if (!this.isDifference) return `var(--${id.module === '[kernel]' ? 'kernel' : id.library ? 'library' : 'own'})`;
        const tint = `rgb(var(--${ns > before ? 'heat' : 'cold'}) / ${0.7 * Math.abs(ns - before) / largest || 0})`;
        return `linear-gradient(${tint}, ${tint}), var(--library)`;
    }

    /** @param {Frame} frame */
    zoom(frame) {
        this.path = [];
        for (let at = frame; at.parent; at = at.parent) this.path.unshift(at.id.name);
        this.draw();
        frame.button?.focus({preventScroll: true});
    }

    /**
     * Positions the frames that are wide enough to draw.
     * @param {Frame[]} line the frames from the root to the zoomed one
     */
    place(line) {
        const placed = line.map((frame, depth) => ({frame, depth, left: 0, width: 1}));
        const whole = this.size(line[line.length - 1]);
        for (let i = line.length - 1; i < placed.length; i++) {
            let {left} = placed[i];
            for (const frame of [...placed[i].frame.children.values()].sort((a, b) => this.size(b) - this.size(a))) {
                const width = this.size(frame) / whole;
                if (width >= FlameGraph.NARROWEST) placed.push({frame, depth: placed[i].depth + 1, left, width});
                left += width;
            }
        }
        return placed;
    }

    draw() {
        const line = [this.root];
        for (let next; (next = line[line.length - 1].children.get(this.path[line.length - 1]));) line.push(next);
        const placed = this.size(this.root) ? this.place(line) : [], wanted = this.search.value.toLowerCase();
        const matches = (/** @type {FrameName} */ id) => wanted !== '' && id.name.toLowerCase().includes(wanted);
        const largest = placed.reduce((most, {frame}) => Math.max(most, Math.abs(frame.ns - frame.before)), 0);
        this.frames.replaceChildren();
        placed.forEach(({frame, depth, left, width}, index) => {
            const words = printable(this.describe(frame)), showDetail = () => fill(this.detail, words);
            const change = this.isDifference ? ` ${signed(frame.ns - frame.before, duration)}` : '';
            this.frames.append(frame.button = make('button', {
                className:
                    [matches(frame.id) && 'match', frame.id.inlined && 'inlined', depth < line.length - 1 && 'outer']
                        .filter(Boolean)
                        .join(' '),
                title: words,
                tabIndex: index === line.length - 1 ? 0 : -1,
                onmouseenter: showDetail,
                onfocus: showDetail,
                onclick: () => this.zoom(frame),
                onkeydown: (/** @type {KeyboardEvent} */ event) => this.onKey(event, placed, index),
                style: {
                    left: `${100 * left}%`,
                    width: `${100 * width}%`,
                    top: `${depth * FlameGraph.ROW_HEIGHT}px`,
                    background: this.background(frame, largest)
                },
            },
                                   width > 0.02 && frame.id.name + change));
        });
        this.frames.style.height = `${((placed[placed.length - 1]?.depth ?? -1) + 1) * FlameGraph.ROW_HEIGHT}px`;
        this.out.disabled = line.length === 1;
        const matched = sum(this.stacks.filter(stack => wanted && stack.frames.some(matches)), stack => stack.ns);
        fill(this.total, this.isMeasured && `${duration(this.root.ns)} `, this.note,
            wanted && `; ${percent(matched / this.root.ns)} matches`);
    }

    /**
     * @param {KeyboardEvent} event
     * @param {{frame: Frame, depth: number}[]} placed by depth, then from the left
     * @param {number} index
     */
    onKey(event, placed, index) {
        const {frame, depth} = placed[index];
        const beside = (/** @type {number} */ at) => placed[at]?.depth === depth ? placed[at].frame : frame;
        /** @type {Record<string, Frame | undefined>} */
        const targets = {
            ArrowLeft: beside(index - 1),
            ArrowRight: beside(index + 1),
            ArrowUp: frame.parent,
            ArrowDown: placed.find(other => other.frame.parent === frame)?.frame,
        };
        if (event.key === 'Escape') this.zoom(this.root);
        if (!(event.key in targets)) return;
        event.preventDefault();
        targets[event.key]?.button?.focus();
    }
}
