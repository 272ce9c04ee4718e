// Prints a title that the user's options set, then spends its time in one compiled function.
function crunch(state) {
    for (let i = 0; i < 20000; i++) {
        state ^= state << 13;
        state ^= state >>> 17;
        state ^= state << 5;
    }
    return state;
}

console.log(process.title);
let state = 1;
for (let i = 0; i < 15000; i++)
    state = crunch(state);
console.log(state);
