// The timeline's rows, and what the pointer and the keys do there.

class Timeline {
    static AXIS_HEIGHT = 26;

    /** @param {TimeRange} range */
    constructor(range) {
        this.range = range;
        this.canvas = /** @type {HTMLCanvasElement} */ (byId('lanes'));
        /** @type {Row[]} */
        this.rows = [];
        this.palette = new Palette([]);
        this.left = this.height = 0;
        /**
         * The lane and the turn that the keys are on.
         * @type {{row?: Row, turn?: Stretch}}
         */
        this.cursor = {};
        byId('zoom-in').onclick = () => range.zoom(1 / 2);
        byId('zoom-out').onclick = () => range.zoom(2);
        this.canvas.onkeydown = event => this.onKey(event);
        this.canvas.onpointerdown = event => this.drag(event);
        this.canvas.onmousemove = event => fill(byId('timeline-detail'), this.describeAt(event));
        this.canvas.ondblclick = () => range.zoom(4);
        this.canvas.onfocus = this.canvas.onblur = () => this.draw();
        this.canvas.addEventListener('wheel', event => this.onWheel(event), {passive: false});
        new ResizeObserver(() => requestAnimationFrame(() => this.draw())).observe(byId('timeline'));
    }

    /** @param {Recording[]} recordings */
    show(recordings) {
        const height = sum(recordings, recording => recording.lanes.length) > 12 ? 30 : 48;
        this.rows = [];
        this.height = 0;
        this.left = recordings.length > 1 ? 150 : 64;
        for (const recording of recordings) {
            /** @param {string} label @param {{height: number, lane?: Lane, spans?: Span[]}} row */
            const add = (label, row) => {
                this.rows.push({
                    ...row,
                    recording,
                    top: this.height,
                    label: recordings.length > 1 ? `${recording.host} ${label}` : label
                });
                this.height += row.height;
            };
            if (recording.iterations.length > 1) add('iterations', {height: 20, spans: recording.iterations});
            if (recording.phases.length) add('phases', {height: 20, spans: recording.phases});
            (recording.hasSwitches ? recording.lanes : recording.lanes.slice(0, 1))
                .forEach(lane => add(recording.hasSwitches ? `cpu${lane.cpu}` : 'all', {height, lane}));
        }
        byId('no-switches').hidden = recordings.some(recording => recording.hasSwitches);
        this.cursor = {row: this.rows.find(row => row.lane)};
        this.palette = new Palette(recordings);
        fill(byId('legend'), ...legendItems([
            ...this.palette.legend, ['var(--panel)', 'idle'], ['var(--interrupt)', 'interrupts and steal'],
            ['repeating-linear-gradient(135deg, var(--quiet) 0 1px, transparent 0 4px)', 'gap']
        ]),
            make('li', {}, make('span', {className: 'worse'}, '▼ '), 'preemption'));
    }

    draw() {
        const painter = new LanePainter(this.canvas, this.height, this.left, this.range);
        const axis = /** @type {HTMLCanvasElement} */ (byId('axis'));
        axis.style.width = `${this.canvas.clientWidth}px`;
        new LanePainter(axis, Timeline.AXIS_HEIGHT, this.left, this.range).axis();
        this.rows.forEach(row => painter.row(row, this.palette));
        const {row, turn} = this.cursor;
        if (!row || !this.canvas.matches(':focus-visible')) return;
        painter.offset = row.recording.offset;
        const from = turn ? painter.x(turn.start) : 0, to = turn ? painter.x(turn.end) : painter.width;
        painter.pen.strokeStyle = painter.colour('ink');
        painter.pen.strokeRect(this.left + from, row.top + 0.5, to - from, row.height - 2);
    }

    /** @param {MouseEvent} event */
    timeAt(event) {
        const x = event.clientX - this.canvas.getBoundingClientRect().left - this.left;
        return this.range.from + this.range.span * clamp(x / (this.canvas.clientWidth - this.left), 0, 1);
    }

    /** @param {PointerEvent} first */
    drag(first) {
        const {canvas} = this, brush = byId('brush');
        const width = (/** @type {PointerEvent} */ event) => Math.abs(event.clientX - first.clientX);
        canvas.setPointerCapture(first.pointerId);
        canvas.onpointermove = event => {
            brush.hidden = false;
            Object.assign(brush.style, {
                width: `${width(event)}px`,
                height: `${this.height}px`,
                left: `${Math.min(event.clientX, first.clientX) - canvas.getBoundingClientRect().left}px`
            });
        };
        canvas.onpointerup = canvas.onpointercancel = event => {
            canvas.onpointermove = canvas.onpointerup = canvas.onpointercancel = null;
            brush.hidden = true;
            const ends = [this.timeAt(first), this.timeAt(event)];
            if (event.type === 'pointerup' && width(event) > 3) this.range.set(Math.min(...ends), Math.max(...ends));
        };
    }

    /**
     * A plain wheel is left to scroll the page.
     * @param {WheelEvent} event
     */
    onWheel(event) {
        if (event.ctrlKey || event.metaKey)
            this.range.zoom(2 ** clamp(event.deltaY / 100, -1, 1), this.timeAt(event));
        else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
            this.range.move(event.deltaX / this.canvas.clientWidth * this.range.span);
        else
            return;
        event.preventDefault();
    }

    /** @param {number} direction */
    stepLane(direction) {
        const lanes = this.rows.filter(row => row.lane);
        const row = lanes[clamp(lanes.findIndex(lane => lane === this.cursor.row) + direction, 0, lanes.length - 1)];
        this.cursor = {row};
        fill(byId('timeline-detail'), row?.label);
        byId('lanes-frame').scrollTop = (row?.top ?? 0) - byId('lanes-frame').clientHeight / 2;
        this.draw();
    }

    /** @param {number} direction */
    stepTurn(direction) {
        const {row, turn} = this.cursor, {range} = this, turns = row?.lane?.turns;
        if (!row || !turns?.length) return;
        const from = range.from - row.recording.offset, to = from + range.span;
        const index =
            turn && turn.end > from && turn.start < to ? turns.indexOf(turn) + direction : firstAfter(turns, from);
        const next = this.cursor.turn = turns[clamp(index, 0, turns.length - 1)];
        fill(byId('timeline-detail'), `${row.label}: ${this.describeTurn(row.recording, next)}`);
        range.move(next.start >= to || next.end <= from ? next.start - from - range.span / 2 : 0);
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        const {range} = this;
        /** @type {Record<string, () => void>} */
        const actions = {
            '+': () => range.zoom(1 / 2),
            '=': () => range.zoom(1 / 2),
            '-': () => range.zoom(2),
            '0': () => range.reset(),
            'Escape': () => range.reset(),
            'ArrowLeft': () => range.move(-range.span / 4),
            'ArrowRight': () => range.move(range.span / 4),
            'ArrowUp': () => this.stepLane(-1),
            'ArrowDown': () => this.stepLane(1),
            'p': () => this.stepTurn(-1),
            'n': () => this.stepTurn(1),
        };
        if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
        event.preventDefault();
        actions[event.key]();
    }

    /** @param {Recording} recording @param {Stretch} turn */
    describeTurn(recording, turn) {
        const thread = recording.threads[turn.who - 1], length = turn.end - turn.start;
        const when = `${duration(length)} from +${duration(turn.start + recording.offset, Math.max(length / 10, 1))}`;
        if (turn.merged) {
            return `${counted(turn.switches, 'switch', 'switches')} and ${
                       counted(turn.preemptions, 'preemption')}, merged, in ` +
                `${when}; ${percent(turn.busy / length)} busy, with ${threadName(thread)} among them`;
        }
        return `${threadName(thread)}${thread.selected ? '' : ', outside the selection,'} ran for ${when}` +
            (turn.preemptions                        ? ', and was preempted' :
                    turn.switches && thread.selected ? ', and gave up the core' :
                                                       '');
    }

    /** @param {MouseEvent} event */
    describeAt(event) {
        const row = this.rows.find(({top, height}) => event.offsetY < top + height);
        if (!row) return '';
        const time = this.timeAt(event) - row.recording.offset, {lane, recording} = row;
        /** @template {{start: number, end: number}} T @param {T[]} list @param {number} slack */
        const at =
            (list, slack = 0) => [list[firstAfter(list, time - slack)]].find(found => found?.start <= time + slack);
        if (!lane) {
            const span = at(row.spans ?? []);
            return span && `${span.label}: ${duration(span.end - span.start)}`;
        }
        const pixel = this.range.span / this.canvas.clientWidth, turn = at(lane.turns, pixel / 2);
        const interrupt =
            event.offsetY > row.top + row.height - LanePainter.INTERRUPTS - 4 && at(lane.interrupts, pixel);
        const gap = recording.doc.quality.gaps.find((/** @type {Doc} */ it) => it.cpus.includes(lane.cpu) &&
                !(it.parts > 1) && it.time_ns <= time && time < it.time_ns + it.duration_ns);
        const words = interrupt ? `${recording.names[interrupt.who]}${interrupt.merged ? ' and others' : ''} took ` +
                `${duration(interrupt.busy)}, added up over the time before this` :
            turn           ? this.describeTurn(recording, turn) :
            at(lane.known) ? 'idle' :
                             'no data';
        return `${row.label}: ${words}${gap ? `; a gap in the ${gap.ring} (${gap.reason})` : ''}`;
    }
}
