// What the data lacks.
import {make} from './dom.js';
import {clamp, counted, duration, percent, sum} from './format.js';
import {Recording} from './recording.js';

/**
 * The selected time, on all CPUs, for which the timeline has no scheduler records and is hatched.
 * @param {Recording} recording
 */
export function hatchedNs({lanes, ranges, length}) {
    const wanted = ranges.length ? sum(ranges, it => clamp(it.end, 0, length) - clamp(it.start, 0, length)) : length;
    return sum(lanes, track => Math.max(wanted - sum(track.known, it => it.busy), 0));
}

/** @param {Recording} recording @returns {string[]} */
export function qualityNotes(recording) {
    const hatched = recording.isEmpty ? 0 : hatchedNs(recording);
    return [
        ...recording.doc.caveats,
        ...hatched ?
            [`for ${duration(hatched)} of the CPUs' time it is not known who ran, and the timeline is hatched`] :
            []
    ];
}

/** @param {Recording} recording @returns {string[]} */
export function qualityProblems(recording) {
    const {lost_events: lost, gaps, truncated_stacks: truncated, samples} = recording.doc.quality;
    const unknown = hatchedNs(recording) / recording.length / recording.lanes.length;
    return [
        lost > 0 && `${counted(lost, 'event was', 'events were')} lost`,
        gaps.length > 0 && `there ${gaps.length > 1 ? 'are' : 'is'} ${counted(gaps.length, 'gap')}`,
        unknown >= 0.01 && `who ran is not known for ${percent(unknown)} of the CPUs' time`,
        truncated > Math.max(0.01 * samples, 5) && `${percent(truncated / samples)} of the stacks are cut short`,
    ].flatMap(words => words || []);
}

/** @param {Recording} recording */
export function qualityList(recording) {
    const notes = qualityNotes(recording);
    return make('ul', {},
        ...notes.length ? notes.map(note => make('li', {}, `Note: ${note}.`)) :
                          [make('li', {}, 'Nothing was lost, cut short or left without a name.')]);
}
