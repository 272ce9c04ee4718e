// Draws the rows of the timeline: iterations, phases, and a track for each CPU.

/** @typedef {{recording: Recording, label: string, top: number, height: number, track?: Track, spans?: Span[]}} Row */

/**
 * The index of the first interval that ends after a time.
 * @param {{end: number}[]} intervals @param {number} time
 */
function firstAfter(intervals, time) {
    let low = 0;
    for (let high = intervals.length; low < high;) {
        const middle = (low + high) >> 1;
        if (intervals[middle].end > time)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/** Assigns colours to the busiest selected tasks: by thread if tasks are filtered, and else by process. */
class Palette {
    static REST = 4;
    static UNSELECTED = 5;

    /** @param {Recording[]} recordings */
    constructor(recordings) {
        /** @type {Map<string, {name: string, ns: number, threads: Set<Thread>}>} */
        const groups = new Map();
        for (const {lanes, threads, doc} of recordings) {
            for (const slice of lanes.flatMap(track => track.turns)) {
                const thread = threads[slice.owner - 1];
                if (!thread.selected) continue;
                const name = !doc.filters_tasks                                                   ? thread.processComm :
                    thread.tid === thread.pid || doc.run?.iterations > 1 || recordings.length > 1 ? thread.comm :
                                                                                                    threadName(thread);
                const group = entry(groups, name, () => ({name, ns: 0, threads: new Set()}));
                group.ns += slice.busy;
                group.threads.add(thread);
            }
        }
        const named = heaviestFirst(groups).slice(0, Palette.REST);
        this.colours = new Map(named.flatMap(
            (group, colour) => [...group.threads].map(thread => /** @type {[Thread, number]} */ ([thread, colour]))));
        /** @type {[string, string][]} */
        this.legend = named.map((group, colour) => [`var(--task-${colour})`, group.name]);
        if (groups.size > named.length)
            this.legend.push([`var(--task-${Palette.REST})`, `${groups.size - named.length} more`]);
        if (recordings.some(({doc}) => doc.filters_tasks))
            this.legend.push([`var(--task-${Palette.UNSELECTED})`, 'outside the selection']);
    }

    /** @param {Thread} thread */
    of(thread) {
        return thread.selected ? this.colours.get(thread) ?? Palette.REST : Palette.UNSELECTED;
    }
}

class TrackPainter {
    static MARKS = 7;
    static INTERRUPTS = 6;

    /**
     * Sizes the canvas to its element. Coordinates are in CSS pixels.
     * @param {HTMLCanvasElement} canvas @param {number} height @param {number} left @param {TimeRange} range
     */
    constructor(canvas, height, left, range) {
        const scale = height > 8000 ? 1 : devicePixelRatio, styles = getComputedStyle(canvas);
        canvas.style.height = `${height}px`;
        canvas.width = canvas.clientWidth * scale;
        canvas.height = height * scale;
        this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
        this.context.scale(scale, scale);
        this.context.font = '11px system-ui, sans-serif';
        this.context.textBaseline = 'middle';
        this.colour = (/** @type {string} */ name) => styles.getPropertyValue(`--${name}`);
        this.left = left;
        this.width = Math.max(canvas.clientWidth - left, 1);
        this.range = range;
        this.offset = 0;
    }

    /**
     * The x coordinate of a time, from the left edge of the tracks and clamped to them.
     * @param {number} time
     */
    x(time) {
        return clamp((time + this.offset - this.range.from) / this.range.span * this.width, 0, this.width);
    }

    /** @template {{start: number, end: number}} T @param {T[]} intervals */
    visible(intervals) {
        const from = this.range.from - this.offset, to = this.range.to - this.offset;
        return intervals.slice(firstAfter(intervals, from), firstAfter(intervals, to) + 1)
            .filter(({start}) => start < to);
    }

    /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
    box(colour, x, y, width, height) {
        this.context.fillStyle = this.colour(colour);
        this.context.fillRect(this.left + x, y, width, height);
    }

    /**
     * Draws text if it fits in `room`.
     * @param {string} text @param {string} colour @param {number} x @param {number} y @param {number} room
     */
    label(text, colour, x, y, room) {
        if (room < 20 || this.context.measureText(printable(text)).width + 8 > room) return;
        this.context.fillStyle = colour;
        this.context.fillText(printable(text), this.left + x + 4, y);
    }

    /** @param {number} start @param {number} end @param {number} y @param {number} height */
    hatch(start, end, y, height) {
        const {context} = this, x = this.left + this.x(start), width = this.x(end) - this.x(start);
        if (width < 0.25) return;
        context.save();
        context.beginPath();
        context.rect(x, y, Math.max(width, 1), height);
        context.clip();
        context.beginPath();
        for (let at = x - height; at < x + width; at += 6) {
            context.moveTo(at, y + height);
            context.lineTo(at + height, y);
        }
        context.strokeStyle = this.colour('quiet');
        context.stroke();
        context.restore();
    }

    /**
     * Adds to each pixel column the share of its time that an interval takes.
     * @param {Float32Array} columns @param {Interval} interval @param {number} ns
     */
    cover(columns, interval, ns) {
        const from = this.x(interval.start), to = this.x(interval.end), density = ns / (interval.end - interval.start);
        for (let at = Math.floor(from); ns > 0 && at < to; at++)
            columns[at] += density * (Math.min(to, at + 1) - Math.max(from, at));
    }

    /**
     * Draws each pixel column as a stacked bar of the tasks' shares of its time.
     * @param {Row} row @param {Interval[]} turns @param {Palette} palette
     */
    turns(row, turns, palette) {
        const top = row.top + TrackPainter.MARKS,
              height = row.height - TrackPainter.MARKS - TrackPainter.INTERRUPTS - 4;
        const shares = Array.from({length: Palette.UNSELECTED + 1}, () => new Float32Array(this.width + 1));
        const threadOf = (/** @type {Interval} */ slice) => row.recording.threads[slice.owner - 1];
        for (const slice of turns) {
            const colour = palette.of(threadOf(slice));
            this.cover(
                shares[slice.merged ? Math.min(colour, Palette.REST) : colour], slice, slice.busy - slice.others);
            this.cover(shares[Palette.UNSELECTED], slice, slice.others);
        }
        const stacked = new Float32Array(this.width + 1);
        shares.forEach((columns, colour) => {
            this.context.fillStyle = this.colour(`task-${colour}`);
            columns.forEach((share, at) => {
                if (share)
                    this.context.fillRect(
                        this.left + at, top + height * (1 - (stacked[at] += share)), 1, height * share);
            });
        });
        for (const slice of turns) {
            const x = this.x(slice.start), width = this.x(slice.end) - x;
            if (width < 4) continue;
            this.box('paper', x - 0.5, top, 1, height);
            this.label(slice.merged ? `${slice.switches} merged` : threadName(threadOf(slice)),
                palette.of(threadOf(slice)) ? '#000' : '#fff', x, top + height / 2, width);
        }
    }

    /** @param {Row} row @param {Interval[]} turns */
    preemptions(row, turns) {
        const {context} = this;
        context.beginPath();
        let last = -Infinity;
        for (const slice of turns) {
            const x = this.x(slice.end);
            if (!slice.preemptions || x - last < 3 || x >= this.width) continue;
            last = x;
            context.moveTo(this.left + x - 3, row.top + 1);
            context.lineTo(this.left + x + 3, row.top + 1);
            context.lineTo(this.left + x, row.top + TrackPainter.MARKS);
        }
        context.fillStyle = this.colour('bad');
        context.fill();
    }

    /**
     * Opacity grows with the interrupts' share of a pixel's time.
     * @param {Row} row @param {Interval[]} interrupts
     */
    interrupts(row, interrupts) {
        const shares = new Float32Array(this.width + 1);
        for (const interrupt of interrupts) this.cover(shares, interrupt, interrupt.busy);
        this.context.fillStyle = this.colour('interrupt');
        shares.forEach((share, at) => {
            this.context.globalAlpha = share ? clamp(Math.sqrt(3 * share), 0.15, 1) : 0;
            this.context.fillRect(
                this.left + at, row.top + row.height - TrackPainter.INTERRUPTS - 3, 1, TrackPainter.INTERRUPTS - 1);
        });
        this.context.globalAlpha = 1;
    }

    /** Idle time is the track's background. Selected time that has no data is hatched, and the rest left blank.
     * @param {Row} row @param {Track} track @param {Palette} palette */
    track(row, track, palette) {
        const top = row.top + TrackPainter.MARKS,
              height = row.height - TrackPainter.MARKS - TrackPainter.INTERRUPTS - 4;
        const {ranges, length, doc} = row.recording;
        for (const wanted of this.visible(ranges.length ? ranges : [{start: 0, end: length, label: ''}]))
            this.hatch(wanted.start, wanted.end, top, height);
        for (const known of this.visible(track.known))
            this.box('panel', this.x(known.start), top, this.x(known.end) - this.x(known.start) + 0.25, height);
        const turns = this.visible(track.turns);
        this.turns(row, turns, palette);
        this.preemptions(row, turns);
        this.interrupts(row, this.visible(track.interrupts));
        for (const gap of doc.quality.gaps)
            if (gap.cpus.includes(track.cpu) && !(gap.parts > 1))
                this.hatch(gap.time_ns, gap.time_ns + gap.duration_ns, top, height);
    }

    /** @param {Row} row @param {Span[]} spans */
    spans(row, spans) {
        for (const span of this.visible(spans)) {
            const x = this.x(span.start), width = this.x(span.end) - x;
            this.box('library', x, row.top + 1, Math.max(width - 1, 0.5), row.height - 3);
            this.label(span.label, this.colour('ink'), x, row.top + row.height / 2, width);
        }
    }

    /** @param {Row} row @param {Palette} palette */
    row(row, palette) {
        this.offset = row.recording.offset;
        this.context.fillStyle = this.colour('quiet');
        this.context.fillText(printable(row.label), 2, row.top + row.height / 2, this.left - 8);
        if (row.track)
            this.track(row, row.track, palette);
        else
            this.spans(row, row.spans ?? []);
    }

    /** A bar that shows where the range lies in the whole, and ticks. */
    axis() {
        const {from, span, length} = this.range, rough = span / this.width * 130;
        this.box('rule', 0, 2, this.width, 3);
        this.box('link', from / length * this.width, 1, Math.max(span / length * this.width, 2), 5);
        const power = 10 ** Math.floor(Math.log10(rough));
        const step = power * ([1, 2, 5].find(factor => factor * power >= rough) ?? 10);
        for (let tick = Math.ceil(from / step); tick * step < from + span; tick++) {
            const x = this.x(tick * step);
            this.box('rule', x, 12, 1, 14);
            this.label(tick ? duration(tick * step, step) : '0', this.colour('quiet'), x, 18, this.width - x);
        }
    }
}
