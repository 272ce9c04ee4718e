// Draws the rows of the timeline: iterations, phases, and a lane for each core.

/** @typedef {{recording: Recording, label: string, top: number, height: number, lane?: Lane, spans?: Span[]}} Row */

/**
 * The position of the first that ends after a time.
 * @param {{end: number}[]} stretches @param {number} time
 */
function firstAfter(stretches, time) {
    let low = 0;
    for (let high = stretches.length; low < high;) {
        const middle = (low + high) >> 1;
        if (stretches[middle].end > time)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/** Gives the busiest of the selected a colour each: threads if tasks were selected, and else processes. */
class Palette {
    static REST = 4;
    static OUTSIDER = 5;

    /** @param {Recording[]} recordings */
    constructor(recordings) {
        /** @type {Map<string, {name: string, ns: number, threads: Set<Thread>}>} */
        const groups = new Map();
        for (const {lanes, threads, doc} of recordings) {
            for (const turn of lanes.flatMap(lane => lane.turns)) {
                const thread = threads[turn.who - 1];
                if (!thread.selected) continue;
                const name = !doc.filters_tasks                                                   ? thread.processComm :
                    thread.tid === thread.pid || doc.run?.iterations > 1 || recordings.length > 1 ? thread.comm :
                                                                                                    threadName(thread);
                const group = entry(groups, name, () => ({name, ns: 0, threads: new Set()}));
                group.ns += turn.busy;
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
            this.legend.push([`var(--task-${Palette.OUTSIDER})`, 'outside the selection']);
    }

    /** @param {Thread} thread */
    of(thread) {
        return thread.selected ? this.colours.get(thread) ?? Palette.REST : Palette.OUTSIDER;
    }
}

class LanePainter {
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
        this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
        this.pen.scale(scale, scale);
        this.pen.font = '11px system-ui, sans-serif';
        this.pen.textBaseline = 'middle';
        this.colour = (/** @type {string} */ name) => styles.getPropertyValue(`--${name}`);
        this.left = left;
        this.width = Math.max(canvas.clientWidth - left, 1);
        this.range = range;
        this.offset = 0;
    }

    /**
     * From the left end of the lanes, and within them.
     * @param {number} time
     */
    x(time) {
        return clamp((time + this.offset - this.range.from) / this.range.span * this.width, 0, this.width);
    }

    /** @template {{start: number, end: number}} T @param {T[]} stretches */
    visible(stretches) {
        const from = this.range.from - this.offset, to = this.range.to - this.offset;
        return stretches.slice(firstAfter(stretches, from), firstAfter(stretches, to) + 1)
            .filter(({start}) => start < to);
    }

    /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
    box(colour, x, y, width, height) {
        this.pen.fillStyle = this.colour(colour);
        this.pen.fillRect(this.left + x, y, width, height);
    }

    /**
     * Only if it fits.
     * @param {string} text @param {string} colour @param {number} x @param {number} y @param {number} room
     */
    label(text, colour, x, y, room) {
        if (room < 20 || this.pen.measureText(printable(text)).width + 8 > room) return;
        this.pen.fillStyle = colour;
        this.pen.fillText(printable(text), this.left + x + 4, y);
    }

    /** @param {number} start @param {number} end @param {number} y @param {number} height */
    hatch(start, end, y, height) {
        const {pen} = this, x = this.left + this.x(start), width = this.x(end) - this.x(start);
        if (width < 0.25) return;
        pen.save();
        pen.beginPath();
        pen.rect(x, y, Math.max(width, 1), height);
        pen.clip();
        pen.beginPath();
        for (let at = x - height; at < x + width; at += 6) {
            pen.moveTo(at, y + height);
            pen.lineTo(at + height, y);
        }
        pen.strokeStyle = this.colour('quiet');
        pen.stroke();
        pen.restore();
    }

    /**
     * Adds how much of each pixel's time a stretch takes.
     * @param {Float32Array} columns @param {Stretch} stretch @param {number} ns
     */
    cover(columns, stretch, ns) {
        const from = this.x(stretch.start), to = this.x(stretch.end), density = ns / (stretch.end - stretch.start);
        for (let at = Math.floor(from); ns > 0 && at < to; at++)
            columns[at] += density * (Math.min(to, at + 1) - Math.max(from, at));
    }

    /**
     * Each pixel is a stack of the shares of its time.
     * @param {Row} row @param {Stretch[]} turns @param {Palette} palette
     */
    turns(row, turns, palette) {
        const top = row.top + LanePainter.MARKS, height = row.height - LanePainter.MARKS - LanePainter.INTERRUPTS - 4;
        const shares = Array.from({length: Palette.OUTSIDER + 1}, () => new Float32Array(this.width + 1));
        const threadOf = (/** @type {Stretch} */ turn) => row.recording.threads[turn.who - 1];
        for (const turn of turns) {
            const colour = palette.of(threadOf(turn));
            this.cover(shares[turn.merged ? Math.min(colour, Palette.REST) : colour], turn, turn.busy - turn.others);
            this.cover(shares[Palette.OUTSIDER], turn, turn.others);
        }
        const stacked = new Float32Array(this.width + 1);
        shares.forEach((columns, colour) => {
            this.pen.fillStyle = this.colour(`task-${colour}`);
            columns.forEach((share, at) => {
                if (share)
                    this.pen.fillRect(this.left + at, top + height * (1 - (stacked[at] += share)), 1, height * share);
            });
        });
        for (const turn of turns) {
            const x = this.x(turn.start), width = this.x(turn.end) - x;
            if (width < 4) continue;
            this.box('paper', x - 0.5, top, 1, height);
            this.label(turn.merged ? `${turn.switches} merged` : threadName(threadOf(turn)),
                palette.of(threadOf(turn)) ? '#000' : '#fff', x, top + height / 2, width);
        }
    }

    /** @param {Row} row @param {Stretch[]} turns */
    preemptions(row, turns) {
        const {pen} = this;
        pen.beginPath();
        let last = -Infinity;
        for (const turn of turns) {
            const x = this.x(turn.end);
            if (!turn.preemptions || x - last < 3 || x >= this.width) continue;
            last = x;
            pen.moveTo(this.left + x - 3, row.top + 1);
            pen.lineTo(this.left + x + 3, row.top + 1);
            pen.lineTo(this.left + x, row.top + LanePainter.MARKS);
        }
        pen.fillStyle = this.colour('bad');
        pen.fill();
    }

    /**
     * The stronger, the more of a pixel's time.
     * @param {Row} row @param {Stretch[]} interrupts
     */
    interrupts(row, interrupts) {
        const shares = new Float32Array(this.width + 1);
        for (const interrupt of interrupts) this.cover(shares, interrupt, interrupt.busy);
        this.pen.fillStyle = this.colour('interrupt');
        shares.forEach((share, at) => {
            this.pen.globalAlpha = share ? clamp(Math.sqrt(3 * share), 0.15, 1) : 0;
            this.pen.fillRect(
                this.left + at, row.top + row.height - LanePainter.INTERRUPTS - 3, 1, LanePainter.INTERRUPTS - 1);
        });
        this.pen.globalAlpha = 1;
    }

    /** Idle time is the lane's background. Selected time that has no data is hatched, and the rest left blank.
     * @param {Row} row @param {Lane} lane @param {Palette} palette */
    lane(row, lane, palette) {
        const top = row.top + LanePainter.MARKS, height = row.height - LanePainter.MARKS - LanePainter.INTERRUPTS - 4;
        const {ranges, length, doc} = row.recording;
        for (const wanted of this.visible(ranges.length ? ranges : [{start: 0, end: length, label: ''}]))
            this.hatch(wanted.start, wanted.end, top, height);
        for (const known of this.visible(lane.known))
            this.box('panel', this.x(known.start), top, this.x(known.end) - this.x(known.start) + 0.25, height);
        const turns = this.visible(lane.turns);
        this.turns(row, turns, palette);
        this.preemptions(row, turns);
        this.interrupts(row, this.visible(lane.interrupts));
        for (const gap of doc.quality.gaps)
            if (gap.cpus.includes(lane.cpu) && !(gap.parts > 1))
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
        this.pen.fillStyle = this.colour('quiet');
        this.pen.fillText(printable(row.label), 2, row.top + row.height / 2, this.left - 8);
        if (row.lane)
            this.lane(row, row.lane, palette);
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
