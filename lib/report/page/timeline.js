// The timeline's rows, and its pointer and keyboard controls.
import {firstAfter, TrackPainter} from './cpu_tracks.js';
import {byId, fill, legendItems, make} from './dom.js';
import {clamp, counted, duration, entry, heaviestFirst, percent, sum} from './format.js';
import {Palette} from './palette.js';
import {TimeRange} from './range.js';
import {Recording, threadName} from './recording.js';

/** @typedef {import('./recording.js').Doc} Doc */
/** @typedef {import('./recording.js').Interval} Interval */
/** @typedef {import('./cpu_tracks.js').Row} Row */
/** @typedef {import('./recording.js').Span} Span */
/** @typedef {import('./recording.js').Thread} Thread */
/** @typedef {import('./recording.js').Track} Track */

export class Timeline {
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
         * The row and the part of it that have the keyboard cursor.
         * @type {{row?: Row, slice?: {start: number, end: number}}}
         */
        this.cursor = {};
        byId('zoom-in').onclick = () => range.zoom(1 / 2);
        byId('zoom-out').onclick = () => range.zoom(2);
        this.canvas.onkeydown = event => this.onKey(event);
        this.canvas.onpointerdown = event => this.drag(event);
        this.canvas.onmousemove = event => fill(byId('timeline-detail'), this.describeAt(event));
        this.canvas.ondblclick = () => range.zoom(4);
        this.canvas.onblur = byId('lanes-frame').onscroll = () => this.draw();
        this.canvas.onfocus = () => {
            if (this.canvas.matches(':focus-visible')) requestAnimationFrame(() => this.stepRow(0));
        };
        this.canvas.addEventListener('wheel', event => this.onWheel(event), {passive: false});
        new ResizeObserver(() => requestAnimationFrame(() => this.draw())).observe(byId('timeline'));
    }

    /** @param {Recording[]} recordings */
    show(recordings) {
        const lanes = sum(recordings, recording => recording.lanes.length),
              height = lanes > 12 ? 20 :
            lanes > 4             ? 32 :
                                    48;
        this.rows = [];
        this.height = 0;
        this.left = recordings.length > 1 ? 150 : 70;
        for (const recording of recordings) {
            /** @param {string} label @param {{height: number, track?: Track, spans?: Span[], load?: Interval[][]}} row */
            const add = (label, row) => {
                this.rows.push({
                    ...row,
                    recording,
                    top: this.height,
                    label: recordings.length > 1 ? `${recording.host} ${label}` : label
                });
                this.height += row.height;
            };
            const anomalies = [...recording.anomalies].sort((a, b) => a.start - b.start);
            if (anomalies.length) add('anomalies', {height: 20, spans: anomalies});
            if (recording.iterations.length > 1) add('iterations', {height: 20, spans: recording.iterations});
            if (recording.phases.length) add('phases', {height: 20, spans: recording.phases});
            for (const [label, spans] of Object.entries(recording.runtime))
                if (spans.length) add(label, {height: 20, spans});
            if (recording.rollups.length || (recording.hasSwitches && recording.lanes.length > 12))
                add('all CPUs', {height: 80, load: Timeline.loadOf(recording)});
            (recording.hasSwitches ? recording.lanes : recording.lanes.slice(0, 1))
                .forEach(track => add(recording.hasSwitches ? `cpu${track.cpu}` : 'all', {height, track}));
        }
        byId('no-switches').hidden = recordings.some(recording => recording.hasSwitches);
        this.cursor = {row: this.rows.find(row => row.track)};
        this.palette = new Palette(recordings);
        fill(byId('timeline-detail'));
        fill(byId('legend'), ...legendItems([
            ...this.palette.legend, ['var(--panel)', 'idle'], ['var(--interrupt)', 'interrupts and steal'],
            ['repeating-linear-gradient(135deg, var(--quiet) 0 1px, transparent 0 4px)', 'gap']
        ]),
            make('li', {}, make('span', {className: 'worse'}, '▼ '), 'preemption'));
    }

    /**
 * The lists of time slices of all CPUs. Where there are rollups, each task's samples stand in for them.
 * @param {Recording} recording
 */
    static loadOf({rollups, lanes, stackTotals, threads}) {
        /** @type {Map<Thread, Map<Span, Interval>>} */
        const tasks = new Map(), owners = new Map(threads.map((thread, i) => [thread, i + 1]));
        const rolledUp = rollups[rollups.length - 1]?.end ?? 0;
        for (const {time, thread, ns} of stackTotals) {
            const span = rollups[firstAfter(rollups, time)], owner = owners.get(thread) ?? 0;
            if (span)
                entry(entry(tasks, thread, () => new Map()), span,
                    () => ({...span, owner, merged: true, busy: 0, others: 0, switches: 0, preemptions: 0}))
                    .busy += ns;
        }
        return [
            ...[...tasks.values()].map(slices => [...slices.values()]),
            ...lanes.map(({turns}) => turns.slice(firstAfter(turns, rolledUp)))
        ];
    }

    draw() {
        const painter = new TrackPainter(this.canvas, this.height, this.left, this.range);
        const axis = /** @type {HTMLCanvasElement} */ (byId('axis'));
        axis.style.width = `${this.canvas.clientWidth}px`;
        new TrackPainter(axis, Timeline.AXIS_HEIGHT, this.left, this.range).axis();
        const {scrollTop, clientHeight} = byId('lanes-frame');
        for (const row of this.rows)
            if (row.top + row.height > scrollTop - 100 && row.top < scrollTop + clientHeight + 100)
                painter.row(row, this.palette);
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
    stepRow(direction) {
        const row =
            this.rows[clamp(this.rows.findIndex(it => it === this.cursor.row) + direction, 0, this.rows.length - 1)];
        this.cursor = {row};
        fill(byId('timeline-detail'), row?.load ? this.describeLoad(row, this.range.from, this.range.to) : row?.label);
        byId('lanes-frame').scrollTop = (row?.top ?? 0) - byId('lanes-frame').clientHeight / 2;
        byId('timeline-view').scrollIntoView({block: 'nearest'});
        this.draw();
    }

    /**
     * Moves the cursor along a list of the row's parts.
     * @template {{start: number, end: number}} T
     * @param {number} direction @param {T[] | undefined} parts @param {(part: T, recording: Recording) => string} describe
     */
    step(direction, parts, describe) {
        const {row, slice} = this.cursor, {range} = this;
        if (!row || !parts?.length) return;
        const from = range.from - row.recording.offset, to = from + range.span;
        const at = slice && slice.end >= from && slice.start < to ?
            parts.findIndex(it => it.start === slice.start && it.end === slice.end) :
            -1;
        const next = this.cursor.slice =
            parts[clamp(at < 0 ? firstAfter(parts, from) : at + direction, 0, parts.length - 1)];
        fill(byId('timeline-detail'), `${row.label}: ${describe(next, row.recording)}`);
        range.move(next.start >= to || next.end <= from ? next.start - from - range.span / 2 : 0);
    }

    /** @param {number} direction */
    stepSlice(direction) {
        const {row} = this.cursor;
        this.step(direction, row?.track?.turns, describeSlice);
        this.step(direction, row?.spans, describeSpan);
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        const {range} = this, {row} = this.cursor;
        /** @type {Record<string, () => void>} */
        const actions = {
            '+': () => range.zoom(1 / 2),
            '=': () => range.zoom(1 / 2),
            '-': () => range.zoom(2),
            '0': () => range.reset(),
            'Escape': () => range.reset(),
            'ArrowLeft': () => range.move(-range.span / 4),
            'ArrowRight': () => range.move(range.span / 4),
            'ArrowUp': () => this.stepRow(-1),
            'ArrowDown': () => this.stepRow(1),
            'p': () => this.stepSlice(-1),
            'n': () => this.stepSlice(1),
            'PageUp': () => this.stepRow(-16),
            'PageDown': () => this.stepRow(16),
            'i': () => this.step(1, row?.track?.interrupts, describeInterrupt),
            'g': () => this.step(1, row && gapsOf(row), gap => gap.label),
        };
        if (!actions[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
        event.preventDefault();
        actions[event.key]();
    }

    /**
     * The share of all CPUs that the busiest processes took between two times.
     * @param {Row} row @param {number} from @param {number} to
     */
    describeLoad({load = [], recording, label}, from, to) {
        /** @type {Map<string, {name: string, ns: number}>} */
        const processes = new Map(), start = from - recording.offset, end = to - recording.offset;
        for (const turns of load) {
            for (let at = firstAfter(turns, start); turns[at]?.start < end; at++) {
                const slice = turns[at], name = recording.threads[slice.owner - 1]?.processComm ?? '';
                const part = (Math.min(slice.end, end) - Math.max(slice.start, start)) / (slice.end - slice.start);
                entry(processes, name, () => ({name, ns: 0})).ns += slice.busy * part;
            }
        }
        const all = heaviestFirst(processes),
              share = (/** @type {number} */ ns) => percent(ns / (to - from) / recording.lanes.length);
        return [
            `${label}: ${share(sum(all, it => it.ns))} busy`, ...all.slice(0, 4).map(it => `${it.name} ${share(it.ns)}`)
        ].join(', ');
    }

    /** @param {MouseEvent} event */
    describeAt(event) {
        const row = this.rows.find(({top, height}) => event.offsetY < top + height);
        if (!row) return '';
        const time = this.timeAt(event) - row.recording.offset, {track, recording} = row;
        const pixel = this.range.span / this.canvas.clientWidth, bands = TrackPainter.bands(row);
        /** @template {{start: number, end: number}} T @param {T[]} list @param {number} slack */
        const at = (list, slack = 0) => list.find(it => it.end > time - slack && it.start <= time + slack);
        if (row.load) return this.describeLoad(row, this.timeAt(event) - pixel, this.timeAt(event) + pixel);
        if (!track) {
            const span = at(row.spans ?? []) ?? at(row.spans ?? [], 3 * pixel);
            return span && describeSpan(span, recording);
        }
        const slice = at(track.turns, pixel / 2), gap = at(gapsOf(row));
        const interrupt = event.offsetY > bands.top + bands.height && at(track.interrupts, pixel);
        const words = interrupt ? describeInterrupt(interrupt, recording) :
            slice               ? describeSlice(slice, recording) :
            at(track.known)     ? 'idle' :
                                  'no data';
        return `${row.label}: ${words}${gap ? `; ${gap.label}` : ''}`;
    }
}

/** @param {Span} span @param {Recording} recording */
const describeSpan = ({label, start, end}, {offset}) =>
    `${label}: ${duration(end - start)} from +${duration(start + offset, Math.max((end - start) / 10, 1))}`;

/** @param {Interval} interrupt @param {Recording} recording */
const describeInterrupt = ({owner, merged, busy}, {names}) =>
    `${names[owner]}${merged ? ' and others' : ''} took ${duration(busy)}, added up over the time before this`;

/** @param {Interval} slice @param {Recording} recording */
function describeSlice(slice, recording) {
    const thread = recording.threads[slice.owner - 1], length = slice.end - slice.start;
    const when = `${duration(length)} from +${duration(slice.start + recording.offset, Math.max(length / 10, 1))}`;
    if (!thread) return `${percent(slice.busy / length)} busy in ${when}`;
    if (slice.merged) {
        const counts =
            `${counted(slice.switches, 'switch', 'switches')} and ${counted(slice.preemptions, 'preemption')}`;
        return `${counts}, merged, in ${when}; ${percent(slice.busy / length)} busy, with ${
            threadName(thread)} among them`;
    }
    const ending = slice.preemptions      ? ', and was preempted' :
        slice.switches && thread.selected ? ', and gave up the CPU' :
                                            '';
    return `${threadName(thread)}${thread.selected ? '' : ', outside the selection,'} ran for ${when}${ending}`;
}

/** @param {Row} row @returns {Span[]} */
function gapsOf({recording, track}) {
    /** @type {Doc[]} */
    const gaps = recording.doc.quality.gaps;
    return gaps.filter(gap => gap.cpus.includes(track?.cpu) && !(gap.parts > 1))
        .map(gap => ({
            start: gap.time_ns,
            end: gap.time_ns + gap.duration_ns,
            label: `a gap in the ${gap.ring} (${gap.reason})`
        }))
        .sort((a, b) => a.end - b.end);
}
