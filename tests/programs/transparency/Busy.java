/** Threads, collections, a child, and the two errors that the JVM makes of a SIGSEGV. */
final class Busy extends Thread {
  private static volatile int[] garbage;
  private long sum;

  private static int recurse(int depth) {
    return recurse(depth + 1) + 1;
  }

  private static int length(int[] array) {
    return array.length;
  }

  @Override
  public void run() {
    for (int round = 1; round <= 40_000; round++) {
      int[] array = round % 1000 == 0 ? null : new int[round % 500];
      garbage = array;
      try {
        sum += length(array);
      } catch (NullPointerException expected) {
        sum += 1_000_000_000;
      }
    }
    for (int round = 0; round < 5; round++) {
      try {
        recurse(0);
      } catch (StackOverflowError expected) {
        sum += 1;
      }
    }
  }

  public static void main(String[] arguments) throws Exception {
    Busy[] threads = {new Busy(), new Busy(), new Busy()};
    for (Busy thread : threads) {
      thread.start();
    }
    System.gc();
    for (Busy thread : threads) {
      thread.join();
      System.out.println(thread.sum);
    }
    System.out.println(new ProcessBuilder("sh", "-c", "exit 2").start().waitFor());
    System.exit(8);
  }
}
