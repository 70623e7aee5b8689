import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import weka.classifiers.trees.J48;
import weka.core.Attribute;
import weka.core.FastVector;
import weka.core.Instance;
import weka.core.Instances;

/** Times Weka 3.6's J48 in a warm JVM. Arguments: TRAIN TEST SECONDS CATEGORIES... */
public class TimeJ48 {
    public static void main(String[] args) throws Exception {
        FastVector attributes = new FastVector();
        for (int j = 3; j < args.length; j++) {
            FastVector values = new FastVector();
            for (int v = 0; v < Integer.parseInt(args[j]); v++) values.addElement("v" + v);
            attributes.addElement(
                values.size() > 0 ? new Attribute("a" + j, values) : new Attribute("a" + j));
        }
        Instances train = read(args[0], attributes), test = read(args[1], attributes);

        Instances sample = new Instances(train, 0, Math.min(train.numInstances(), 3000));
        for (long end = System.nanoTime() + 1_000_000_000L; System.nanoTime() < end; ) {
            new J48().buildClassifier(sample);
        }
        J48 tree = new J48();
        long best = Long.MAX_VALUE, end = System.nanoTime() + (long) (1e9 * Double.valueOf(args[2]));
        do {
            long started = System.nanoTime();
            tree.buildClassifier(train);
            best = Math.min(best, System.nanoTime() - started);
        } while (System.nanoTime() < end);

        double right = 0;
        for (int i = 0; i < test.numInstances(); i++) {
            if (tree.classifyInstance(test.instance(i)) == test.instance(i).classValue()) right++;
        }
        System.out.println(best / 1e9 + " " + right / test.numInstances());
    }

    static Instances read(String file, FastVector attributes) throws Exception {
        Instances rows = new Instances(file, attributes, 0);
        rows.setClassIndex(attributes.size() - 1);
        DoubleBuffer cells = ByteBuffer.wrap(Files.readAllBytes(Path.of(file))).asDoubleBuffer();
        while (cells.hasRemaining()) {
            double[] row = new double[attributes.size()];
            cells.get(row);
            rows.add(new Instance(1, row));
        }
        return rows;
    }
}
