// Prints a property that the user's options set, then spends its time in one compiled method.
public class Hot {
    static long crunch(long state) {
        for (int i = 0; i < 20000; i++) {
            state ^= state << 13;
            state ^= state >>> 7;
            state ^= state << 17;
        }
        return state;
    }

    public static void main(String[] arguments) {
        System.out.println(System.getProperty("greeting"));
        long state = 1;
        for (int i = 0; i < 20000; i++)
            state = crunch(state);
        System.out.println(state);
    }
}
