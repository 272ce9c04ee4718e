// The timeline's rows, and its pointer and keyboard controls.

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
         * The track and the time slice that have the keyboard cursor.
         * @type {{row?: Row, slice?: Interval}}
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
            /** @param {string} label @param {{height: number, track?: Track, spans?: Span[]}} row */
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
            for (const [label, spans] of Object.entries(recording.runtime))
                if (spans.length) add(label, {height: 20, spans});
            (recording.hasSwitches ? recording.lanes : recording.lanes.slice(0, 1))
                .forEach(track => add(recording.hasSwitches ? `cpu${track.cpu}` : 'all', {height, track}));
        }
        byId('no-switches').hidden = recordings.some(recording => recording.hasSwitches);
        this.cursor = {row: this.rows.find(row => row.track)};
        this.palette = new Palette(recordings);
        fill(byId('legend'), ...legendItems([
            ...this.palette.legend, ['var(--panel)', 'idle'], ['var(--interrupt)', 'interrupts and steal'],
            ['repeating-linear-gradient(135deg, var(--quiet) 0 1px, transparent 0 4px)', 'gap']
        ]),
            make('li', {}, make('span', {className: 'worse'}, '▼ '), 'preemption'));
    }

    draw() {
        const painter = new TrackPainter(this.canvas, this.height, this.left, this.range);
        const axis = /** @type {HTMLCanvasElement} */ (byId('axis'));
        axis.style.width = `${this.canvas.clientWidth}px`;
        new TrackPainter(axis, Timeline.AXIS_HEIGHT, this.left, this.range).axis();
        this.rows.forEach(row => painter.row(row, this.palette));
        const {row, slice} = this.cursor;
        if (!row || !this.canvas.matches(':focus-visible')) return;
        painter.offset = row.recording.offset;
        const from = slice ? painter.x(slice.start) : 0, to = slice ? painter.x(slice.end) : painter.width;
        painter.context.strokeStyle = painter.colour('ink');
        painter.context.strokeRect(this.left + from, row.top + 0.5, to - from, row.height - 2);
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
    stepTrack(direction) {
        const lanes = this.rows.filter(row => row.track);
        const row = lanes[clamp(lanes.findIndex(track => track === this.cursor.row) + direction, 0, lanes.length - 1)];
        this.cursor = {row};
        fill(byId('timeline-detail'), row?.label);
        byId('lanes-frame').scrollTop = (row?.top ?? 0) - byId('lanes-frame').clientHeight / 2;
        this.draw();
    }

    /** @param {number} direction */
    stepSlice(direction) {
        const {row, slice} = this.cursor, {range} = this, turns = row?.track?.turns;
        if (!row || !turns?.length) return;
        const from = range.from - row.recording.offset, to = from + range.span;
        const index =
            slice && slice.end > from && slice.start < to ? turns.indexOf(slice) + direction : firstAfter(turns, from);
        const next = this.cursor.slice = turns[clamp(index, 0, turns.length - 1)];
        fill(byId('timeline-detail'), `${row.label}: ${this.describeSlice(row.recording, next)}`);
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
            'ArrowUp': () => this.stepTrack(-1),
            'ArrowDown': () => this.stepTrack(1),
            'p': () => this.stepSlice(-1),
            'n': () => this.stepSlice(1),
        };
        if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
        event.preventDefault();
        actions[event.key]();
    }

    /** @param {Recording} recording @param {Interval} slice */
    describeSlice(recording, slice) {
        const thread = recording.threads[slice.owner - 1], length = slice.end - slice.start;
        const when = `${duration(length)} from +${duration(slice.start + recording.offset, Math.max(length / 10, 1))}`;
        if (slice.merged) {
            return `${counted(slice.switches, 'switch', 'switches')} and ${
                       counted(slice.preemptions, 'preemption')}, merged, in ` +
                `${when}; ${percent(slice.busy / length)} busy, with ${threadName(thread)} among them`;
        }
        return `${threadName(thread)}${thread.selected ? '' : ', outside the selection,'} ran for ${when}` +
            (slice.preemptions                        ? ', and was preempted' :
                    slice.switches && thread.selected ? ', and gave up the CPU' :
                                                        '');
    }

    /** @param {MouseEvent} event */
    describeAt(event) {
        const row = this.rows.find(({top, height}) => event.offsetY < top + height);
        if (!row) return '';
        const time = this.timeAt(event) - row.recording.offset, {track, recording} = row;
        /** @template {{start: number, end: number}} T @param {T[]} list @param {number} slack */
        const at =
            (list, slack = 0) => [list[firstAfter(list, time - slack)]].find(found => found?.start <= time + slack);
        if (!track) {
            const span = at(row.spans ?? []);
            return span && `${span.label}: ${duration(span.end - span.start)}`;
        }
        const pixel = this.range.span / this.canvas.clientWidth, slice = at(track.turns, pixel / 2);
        const interrupt =
            event.offsetY > row.top + row.height - TrackPainter.INTERRUPTS - 4 && at(track.interrupts, pixel);
        const gap = recording.doc.quality.gaps.find((/** @type {Doc} */ it) => it.cpus.includes(track.cpu) &&
                !(it.parts > 1) && it.time_ns <= time && time < it.time_ns + it.duration_ns);
        const words = interrupt ? `${recording.names[interrupt.owner]}${interrupt.merged ? ' and others' : ''} took ` +
                `${duration(interrupt.busy)}, added up over the time before this` :
            slice           ? this.describeSlice(recording, slice) :
            at(track.known) ? 'idle' :
                              'no data';
        return `${row.label}: ${words}${gap ? `; a gap in the ${gap.ring} (${gap.reason})` : ''}`;
    }
}
