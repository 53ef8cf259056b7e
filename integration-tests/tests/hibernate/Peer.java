import java.util.HashMap;
import java.util.Map;
import org.hibernate.Session;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;

/**
 * A Hibernate application that inserts into each table until it is killed.
 *
 * <p>Arguments: the JDBC URL, the dialect, the mapping as XML, then the entities' names.
 */
public class Peer {
    public static void main(String[] arguments) {
        SessionFactory factory = new Configuration()
            .setProperty("hibernate.connection.url", arguments[0])
            .setProperty("hibernate.connection.username", "admin")
            .setProperty("hibernate.dialect", arguments[1])
            .setProperty("hibernate.default_entity_mode", "dynamic-map")
            .setProperty("hibernate.temp.use_jdbc_metadata_defaults", "false")
            .addXML(arguments[2])
            .buildSessionFactory();
        while (true) {
            Session session = factory.openSession();
            session.beginTransaction();
            for (int index = 3; index < arguments.length; index++) {
                for (int count = 0; count < 7; count++) {
                    Map<String, Object> row = new HashMap<>();
                    row.put("writer", "hibernate");
                    session.save(arguments[index], row);
                }
            }
            session.getTransaction().commit();
            session.close();
        }
    }
}
