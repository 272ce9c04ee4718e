// Assigns the timeline's colours: cool ones to the busiest selected tasks, and warm ones to the busiest outsiders.
import {entry, heaviestFirst} from './format.js';
import {Recording, threadName} from './recording.js';

/** @typedef {import('./recording.js').Thread} Thread */

export class Palette {
    static REST = 4;
    static OUTSIDERS = 5;
    static OTHER_OUTSIDERS = 8;
    static COUNT = 9;

    /** @param {Recording[]} recordings */
    constructor(recordings) {
        /** @type {Map<Thread | undefined, number>} */
        this.colours = new Map();
        /** @type {[string, string][]} */
        this.legend = [];
        this.assign(recordings, true, 0, Palette.REST);
        this.assign(recordings, false, Palette.OUTSIDERS, Palette.OTHER_OUTSIDERS);
    }

    /**
     * Selected tasks go by thread if tasks are filtered, and all others by process.
     * @param {Recording[]} recordings @param {boolean} selected @param {number} first @param {number} rest
     */
    assign(recordings, selected, first, rest) {
        /** @type {Map<string, {name: string, ns: number, threads: Thread[]}>} */
        const groups = new Map();
        for (const recording of recordings) {
            const {doc} = recording, isRepeated = doc.run?.iterations > 1 || recordings.length > 1;
            for (const [thread, {ns}] of Palette.timesOf(recording)) {
                if (thread.selected !== selected) continue;
                const ownName = thread.tid === thread.pid || isRepeated ? thread.comm : threadName(thread);
                const name = (selected && doc.filters_tasks ? ownName : thread.processComm) || 'a hidden task';
                const group = entry(groups, name, () => ({name, ns: 0, threads: []}));
                group.ns += ns;
                group.threads.push(thread);
            }
        }
        const named = heaviestFirst(groups).slice(0, rest - first), more = groups.size - named.length;
        named.forEach(({name, threads}, index) => {
            threads.forEach(thread => this.colours.set(thread, first + index));
            this.legend.push([`var(--task-${first + index})`, selected ? name : `${name} (outside)`]);
        });
        if (more > 0) this.legend.push([`var(--task-${rest})`, `${more} more${selected ? '' : ' outside'}`]);
    }

    /**
     * Rollups have no time slices, so their samples count.
     * @param {Recording} recording
     */
    static timesOf({lanes, threads, rollups, stackTotals}) {
        /** @type {Map<Thread, {ns: number}>} */
        const times = new Map();
        for (const {turns} of rollups.length ? [] : lanes)
            for (const {owner, busy} of turns) entry(times, threads[owner - 1], () => ({ns: 0})).ns += busy;
        for (const {thread, ns} of rollups.length ? stackTotals : []) entry(times, thread, () => ({ns: 0})).ns += ns;
        return times;
    }

    /** @param {Thread | undefined} thread */
    of(thread) {
        return this.colours.get(thread) ?? (thread?.selected === false ? Palette.OTHER_OUTSIDERS : Palette.REST);
    }
}
