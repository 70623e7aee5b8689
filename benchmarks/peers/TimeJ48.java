import java.nio.ByteBuffer;
import java.nio.DoubleBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import weka.classifiers.Classifier;
import weka.classifiers.IteratedSingleClassifierEnhancer;
import weka.classifiers.meta.AdaBoostM1;
import weka.classifiers.meta.Bagging;
import weka.classifiers.trees.J48;
import weka.core.Attribute;
import weka.core.FastVector;
import weka.core.Instance;
import weka.core.Instances;

/**
 * Times Weka 3.6's J48 in a warm JVM.
 * Arguments: alone|bagging|adaboost MEMBERS TRAIN TEST SECONDS CATEGORIES...
 */
public class TimeJ48 {
    public static void main(String[] args) throws Exception {
        FastVector attributes = new FastVector();
        for (int j = 5; j < args.length; j++) {
            FastVector values = new FastVector();
            for (int v = 0; v < Integer.parseInt(args[j]); v++) values.addElement("v" + v);
            attributes.addElement(
                values.size() > 0 ? new Attribute("a" + j, values) : new Attribute("a" + j));
        }
        Instances train = read(args[2], attributes), test = read(args[3], attributes);

        Instances sample = new Instances(train, 0, Math.min(train.numInstances(), 3000));
        for (long end = System.nanoTime() + 1_000_000_000L; System.nanoTime() < end; ) {
            learner(args).buildClassifier(sample);
        }
        Classifier tree = learner(args);
        long best = Long.MAX_VALUE, end = System.nanoTime() + (long) (1e9 * Double.valueOf(args[4]));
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

    static Classifier learner(String[] args) {
        if (args[0].equals("alone")) return new J48();
        IteratedSingleClassifierEnhancer ensemble =
            args[0].equals("bagging") ? new Bagging() : new AdaBoostM1();
        ensemble.setClassifier(new J48());
        ensemble.setNumIterations(Integer.parseInt(args[1]));
        return ensemble;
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
