import java.io.BufferedReader;
import java.io.InputStreamReader;
import org.apache.kafka.tools.ProducerPerformance;

/** Runs ProducerPerformance once for each line of arguments on stdin, in one JVM, which so stays warm. */
public class Producer {
    public static void main(String[] unused) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            ProducerPerformance.main(line.split(" "));
            System.out.println("done");
        }
    }
}
